// Package show writes what the plugin has found, for people. Names and bodies are only ever text.
package show

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Text escapes whatever could move the cursor, or otherwise command a terminal.
func Text(s string) string { return escape(s, "") }

// Lines is Text that keeps line breaks and tabs.
func Lines(s string) string { return escape(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t") }

func harmless(r rune) bool {
	const joiners = "\u200c\u200d" // Some scripts and emoji need them.
	return unicode.IsGraphic(r) || strings.ContainsRune(joiners, r)
}

func escape(s, keep string) string {
	var out strings.Builder
	for _, r := range s {
		if harmless(r) || strings.ContainsRune(keep, r) {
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
func JSON(out io.Writer, value any) error { return writeJSON(out, value, "  ") }

// JSONLine is JSON on one line.
func JSONLine(out io.Writer, value any) error { return writeJSON(out, value, "") }

// writeJSON also escapes what JSON allows in a string but a terminal would obey, such as the C1 controls.
func writeJSON(out io.Writer, value any, indent string) error {
	var plain, safe strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range plain.String() {
		if r == '\n' || harmless(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(out, safe.String())
	return err
}

// compact is a value as JSON on one line.
func compact(value any) string {
	var out strings.Builder
	if err := JSONLine(&out, value); err != nil {
		return Text(err.Error())
	}
	return strings.TrimSpace(out.String())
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
