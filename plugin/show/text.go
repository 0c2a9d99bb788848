// Package show writes what the plugin has found, for people. Names and bodies are only ever text.
package show

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text escapes whatever could move the cursor, or otherwise command a terminal.
func Text(s string) string { return escape(s, "") }

// Lines is Text that keeps line breaks and tabs.
func Lines(s string) string { return escape(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t") }

func escape(s, keep string) string {
	const joiners = "\u200c\u200d" // Some scripts and emoji need them.
	var out strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) || strings.ContainsRune(keep+joiners, r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Exchange names an exchange, the default one included.
func Exchange(name string) string {
	if name == "" {
		return "(default exchange)"
	}
	return Text(name)
}

// Count is a number and its noun.
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// JSON writes a value for programs.
func JSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// compact is a value as JSON on one line.
func compact(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return Text(err.Error())
	}
	return Text(strings.TrimSpace(out.String()))
}

func size(bytes int64) string {
	value, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for value >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + " " + units[0]
}

// isText allows for a last character that was cut short.
func isText(body []byte) bool {
	for cut := range min(len(body), utf8.UTFMax) {
		if start := body[:len(body)-cut]; utf8.Valid(start) && (cut == 0 || !utf8.FullRune(body[len(start):])) {
			return !strings.ContainsRune(string(start), 0)
		}
	}
	return len(body) == 0
}
