package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// Parse returns the objects in files, with lists opened. Objects that name no namespace are
// put in the given one. Empty documents, and those that are not mappings, are passed over.
func Parse(files []File, namespace string) (documents []*Document, problems []Problem) {
	for _, file := range files {
		parts, problem := split(file)
		if problem != nil {
			problems = append(problems, *problem)
		}
		for _, part := range parts {
			value, err := part.decode()
			if err != nil {
				problems = append(problems, part.syntaxProblem(err))
				continue
			}
			documents = part.collect(documents, value, "")
		}
	}
	for _, document := range documents {
		if document.GetNamespace() == "" {
			document.SetNamespace(namespace)
		}
	}
	return documents, problems
}

// part is the text of one document.
type part struct {
	file string
	line int
	text []byte
	root *yamlv3.Node // see syntax
}

var (
	// separator starts or ends a document, and may have the start of the next on its line.
	separator = regexp.MustCompile(`(?m)^(---|\.\.\.)([ \t]|$)`)
	// lineEnds also drops the byte order marks of files that were joined.
	lineEnds = strings.NewReplacer("\n\ufeff", "\n", "\r\n\ufeff", "\n", "\r\n", "\n", "\r", "\n")
)

func split(file File) (parts []*part, _ *Problem) {
	file.Text = []byte(lineEnds.Replace(string(file.Text)))
	line, start := 1, 0
	add := func(end, next int) {
		parts = append(parts, &part{file: file.Name, line: line, text: file.Text[start:end]})
		line, start = line+bytes.Count(file.Text[start:next], []byte("\n")), next
	}
	if !utf8.Valid(file.Text) {
		valid := bytes.IndexRune(file.Text, utf8.RuneError)
		return nil, &Problem{Rule: Invalid, File: file.Name, Line: 1 + bytes.Count(file.Text[:valid], []byte("\n")), Message: "this is not UTF-8: save the file as UTF-8"}
	}
	if objects := jsonObjectEnds(file.Text); objects != nil {
		for _, end := range objects {
			add(end, end)
		}
		return parts, nil
	}
	for _, match := range separator.FindAllIndex(file.Text, -1) {
		add(match[0], match[1])
	}
	add(len(file.Text), len(file.Text))
	return parts, nil
}

// jsonObjectEnds says where each value ends, if text is nothing but JSON values.
func jsonObjectEnds(text []byte) (ends []int) {
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		if err := decoder.Decode(new(json.RawMessage)); errors.Is(err, io.EOF) {
			return ends
		} else if err != nil {
			return nil
		}
		ends = append(ends, int(decoder.InputOffset()))
	}
}

func (p *part) decode() (value any, err error) {
	data := p.text
	if !json.Valid(data) {
		// A key that is given twice is a mistake, unless it may come from a merge (<<).
		convert := yaml.YAMLToJSONStrict
		if bytes.Contains(data, []byte("<<")) {
			convert = yaml.YAMLToJSON
		}
		if data, err = convert(data); err != nil {
			return nil, err
		}
	}
	err = utiljson.Unmarshal(data, &value)
	return value, err
}

var errorLine = regexp.MustCompile(`line (\d+): (.*)`)

// syntaxProblem turns the parser's line in the document into one in the file.
func (p *part) syntaxProblem(err error) Problem {
	problem := Problem{Rule: Invalid, File: p.file, Line: p.line, Message: strings.TrimPrefix(err.Error(), "yaml: ")}
	if match := errorLine.FindStringSubmatch(err.Error()); match != nil {
		line, _ := strconv.Atoi(match[1])
		problem.Line, problem.Message = p.line+line-1, match[2]+likelyCause(p.text, line)
	} else if strings.Contains(err.Error(), "invalid map key") && bytes.Contains(p.text, []byte("{{")) {
		problem.Message = "this document is a template: render it first, as with helm template"
	} else if strings.Contains(err.Error(), "unknown anchor") {
		problem.Message += quoteStars
	}
	return problem
}

// quoteStars is for topic patterns, which YAML takes for aliases.
const quoteStars = ": put a value that starts with * in quotes"

// likelyCause names what the parser's message does not, on a line or the one before it.
func likelyCause(text []byte, line int) string {
	lines := strings.Split(string(text), "\n")
	for _, suspect := range lines[min(max(line-2, 0), len(lines)):min(line, len(lines))] {
		if strings.HasPrefix(strings.TrimLeft(suspect, " "), "\t") {
			return ": indent with spaces, not tabs"
		} else if strings.Contains(suspect, "\u00a0") {
			return ": replace the no-break spaces (U+00A0) with plain ones"
		} else if strings.Contains(suspect, ": *") {
			return quoteStars
		}
	}
	return ""
}

func (p *part) collect(documents []*Document, value any, prefix string) []*Document {
	object, ok := value.(map[string]any)
	if !ok {
		return documents
	}
	document := &Document{File: p.file, part: p, prefix: prefix}
	document.Object = object
	items, ok := object["items"].([]any)
	if !ok || !strings.HasSuffix(document.GetKind(), "List") {
		return append(documents, document)
	}
	for index, item := range items {
		documents = p.collect(documents, item, fmt.Sprintf("%sitems[%d].", prefix, index))
	}
	return documents
}
