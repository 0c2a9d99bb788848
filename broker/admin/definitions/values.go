package definitions

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/warren-mq/warren/broker/wire"
)

// overlay returns a table with the fields of another laid over it.
func overlay(table, overrides wire.Table) wire.Table {
	for _, field := range overrides {
		table = table.With(field.Name, field.Value)
	}
	return table.Sorted()
}

func has(table wire.Table, name string) bool {
	_, ok := table.Get(name)
	return ok
}

// Tags are a user's tags. RabbitMQ before 3.9 wrote them as one string with commas.
type Tags []string

// UnmarshalJSON takes either form.
func (t *Tags) UnmarshalJSON(data []byte) error {
	var joined string
	if json.Unmarshal(data, &joined) == nil {
		*t = strings.FieldsFunc(joined, func(r rune) bool { return r == ',' || r == ' ' })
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
