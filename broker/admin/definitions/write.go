package definitions

import (
	"encoding/json"
	"io"
	"iter"
	"strings"
)

// WriteArray writes a JSON array an item at a time, so that it is never whole in memory.
func WriteArray[T any](w io.Writer, items iter.Seq[T], encode func(T) (json.RawMessage, error)) error {
	if _, err := io.WriteString(w, "["); err != nil {
		return err
	}
	separator := ""
	for item := range items {
		encoded, err := encode(item)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(w, separator); err != nil {
			return err
		}
		if _, err := w.Write(encoded); err != nil {
			return err
		}
		separator = ","
	}
	_, err := io.WriteString(w, "]")
	return err
}

// Writer writes a file an entry at a time. It keeps the first error, which Close returns.
type Writer struct {
	out io.Writer
	err error
}

// NewWriter begins a file. The header must not be empty.
func NewWriter(out io.Writer, header *Header) *Writer {
	w := &Writer{out: out}
	text, err := json.Marshal(header)
	w.err = err
	w.write(strings.TrimSuffix(string(text), "}"))
	return w
}

// WriteList adds a list to a file.
func WriteList[T any](w *Writer, name string, entries iter.Seq[T]) {
	w.write(`,"` + name + `":`)
	if w.err == nil {
		w.err = WriteArray(w.out, entries, func(entry T) (json.RawMessage, error) { return json.Marshal(entry) })
	}
}

// Close ends the file.
func (w *Writer) Close() error {
	w.write("}\n")
	return w.err
}

func (w *Writer) write(text string) {
	if w.err == nil {
		_, w.err = io.WriteString(w.out, text)
	}
}
