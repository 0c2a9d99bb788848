package definitions

import (
	"encoding/json"
	"io"
	"iter"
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
