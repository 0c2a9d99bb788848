package peer

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
)

const maxJSONSize = 1 << 20

// WriteJSON sends a small value as its length and its JSON. A reader ignores
// the fields that it does not know, so a later release may add some.
func WriteJSON[T any](w io.Writer, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}

// ReadJSON reads what WriteJSON sent, and not a byte more.
func ReadJSON[T any](r io.Reader) (value T, err error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return value, err
	}
	if size > maxJSONSize {
		return value, fmt.Errorf("a message of %d bytes is over the limit of %d", size, maxJSONSize)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return value, err
	}
	err = json.Unmarshal(body, &value)
	return value, err
}
