package shovel

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
)

// countHeaders are what a queue adds to a message that it delivers again.
var countHeaders = []string{"x-delivery-count", "x-acquired-count"}

// identifier gives each delivery of one consumer the id by which Warren recognises a repeat.
//
// A queue has no offsets, so only a message with a message_id is known again when the source
// delivers it anew. Any other gets a random id, which holds as long as the shovel has it in hand.
type identifier struct {
	queue string
	// recent and older hold the latest ids. One consumer gets no message twice, so a second
	// with the same id is another message, from a publisher whose ids are not unique.
	recent, older map[control.MovedID]struct{}
	scratch       []byte
}

const recentIDs = prefetch

func (i *identifier) identify(d *amqp.Delivery) (origin control.Origin) {
	if d.MessageId != "" {
		id := i.digest(d)
		if i.isNew(id) {
			return control.Origin{ID: id, MayRepeat: d.Redelivered}
		}
		origin.Forget = id
	}
	_, _ = rand.Read(origin.ID[:]) // It never fails.
	return origin
}

func (i *identifier) isNew(id control.MovedID) bool {
	_, inRecent := i.recent[id]
	_, inOlder := i.older[id]
	if i.recent == nil || len(i.recent) == recentIDs {
		i.older, i.recent = i.recent, map[control.MovedID]struct{}{}
	}
	i.recent[id] = struct{}{}
	return !inRecent && !inOlder
}

// digest covers the whole message, so that two which merely share a message_id stay two.
func (i *identifier) digest(d *amqp.Delivery) control.MovedID {
	data := append(i.scratch[:0], d.DeliveryMode, d.Priority)
	data = binary.AppendVarint(data, d.Timestamp.Unix())
	for _, text := range [...]string{
		i.queue, d.MessageId, d.Exchange, d.RoutingKey, d.ContentType, d.ContentEncoding,
		d.CorrelationId, d.ReplyTo, d.Expiration, d.Type, d.UserId, d.AppId,
	} {
		data = append(append(data, byte(len(text))), text...)
	}
	body := sha256.Sum256(d.Body)
	data = append(data, body[:]...)
	if headers := without(d.Headers, countHeaders...); len(headers) > 0 {
		data = appendValue(data, headers)
	}
	i.scratch = data
	sum := sha256.Sum256(data)
	return control.MovedID(sum[:])
}

// appendValue writes a header's value so that no other gives the same bytes, whatever the machine's time zone.
func appendValue(data []byte, value any) []byte {
	switch value := value.(type) {
	case amqp.Table:
		data = append(data, '{')
		for _, name := range slices.Sorted(maps.Keys(value)) {
			data = appendValue(strconv.AppendQuote(data, name), value[name])
		}
		return append(data, '}')
	case []any:
		data = append(data, '[')
		for _, item := range value {
			data = appendValue(data, item)
		}
		return append(data, ']')
	case time.Time:
		return fmt.Appendf(data, "time(%d)", value.Unix())
	default:
		return fmt.Appendf(data, "%T(%#[1]v)", value)
	}
}

// without returns the headers less some, and leaves the original as it is.
func without(headers amqp.Table, names ...string) amqp.Table {
	for _, name := range names {
		if _, found := headers[name]; found {
			headers = maps.Clone(headers)
			delete(headers, name)
		}
	}
	return headers
}
