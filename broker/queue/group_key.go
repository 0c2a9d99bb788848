package queue

import (
	"strconv"
	"strings"

	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// GroupBy says where a message's key is: topology.ByRoutingKey, or topology.ByHeader and a name. It is empty if the queue has no groups.
type GroupBy string

// maxDigits is room for any whole number.
const maxDigits = 20

// key returns a message's key, which is empty if it has none. A whole number is
// the same key as its digits, since clients differ in the type that they send.
func (by GroupBy) key(m *message.Message, digits []byte) []byte {
	name, inHeader := strings.CutPrefix(string(by), topology.ByHeader)
	if !inHeader {
		return m.Address().RoutingKey()
	}
	value, set := m.Properties().Headers().Get(name)
	if !set || value.Kind == wire.KindVoid {
		return nil
	}
	if value.IsText() {
		return value.Data
	}
	if n, whole := value.Int(); whole {
		return strconv.AppendInt(digits, n, 10)
	}
	return []byte(value.String())
}
