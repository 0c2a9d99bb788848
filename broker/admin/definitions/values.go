package definitions

import (
	"encoding/json"
	"errors"
	"strings"
)

// Tags are a user's tags. RabbitMQ before 3.9 wrote them as one string with commas.
type Tags []string

// UnmarshalJSON takes either form. Tags that are given, even as none, are not nil.
func (t *Tags) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	var joined string
	if json.Unmarshal(data, &joined) == nil {
		*t = append(Tags{}, strings.FieldsFunc(joined, func(r rune) bool { return r == ',' || r == ' ' })...)
		return nil
	}
	if json.Unmarshal(data, (*[]string)(t)) != nil {
		return errors.New("tags must be a list of strings")
	}
	return nil
}

// MarshalJSON writes no tags as [].
func (t Tags) MarshalJSON() ([]byte, error) { return json.Marshal(append([]string{}, t...)) }

// Flag is a boolean that may also come as text, which is how rabbitmqadmin sends it.
type Flag bool

// UnmarshalJSON takes either form.
func (f *Flag) UnmarshalJSON(data []byte) error {
	if text := string(data); text == `"true"` || text == `"false"` {
		data = data[1 : len(data)-1]
	}
	return json.Unmarshal(data, (*bool)(f))
}

// Durable is a durability flag that is true when it is left out.
type Durable struct{ Transient bool }

// UnmarshalJSON reads a Flag.
func (d *Durable) UnmarshalJSON(data []byte) error {
	durable := Flag(true)
	err := durable.UnmarshalJSON(data)
	d.Transient = !bool(durable)
	return err
}

// MarshalJSON writes a boolean.
func (d Durable) MarshalJSON() ([]byte, error) { return json.Marshal(!d.Transient) }
