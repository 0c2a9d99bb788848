package load

import (
	"encoding/binary"
	"strconv"

	"github.com/warren-mq/warren/hack/bench/light"
)

const contentType = "application/json"

// envelope is what an application puts on a message beside its body.
type envelope struct{ key, id, correlation, trace, tenant string }

func newEnvelope(stamp uint64) envelope {
	hex := strconv.FormatUint(stamp*0x9e3779b97f4a7c15|1<<63, 16)
	return envelope{
		key:         "order.created." + hex[13:],
		id:          hex + hex,
		correlation: hex,
		trace:       "00-" + hex + hex + "-" + hex + "-01",
		tenant:      "tenant-" + hex[15:],
	}
}

// publishInWindow sends messages one at a time until publishing is over, with at most Window of them unconfirmed.
func (s *Session) publishInWindow(publish func(stamp uint64) (awaitConfirm func() error, err error)) error {
	var unconfirmed []func() error
	awaitConfirms := func(atMost int) error {
		for ; len(unconfirmed) > atMost; unconfirmed = unconfirmed[1:] {
			if err := unconfirmed[0](); err != nil {
				return err
			}
		}
		return nil
	}
	var sent light.Tally
	for s.ledger.reserve(1) > 0 {
		stamp := s.nextStamp(1)
		sent.Add(s.Sizes[0], stamp)
		awaitConfirm, err := publish(stamp)
		if err != nil {
			return err
		}
		if s.Window > 0 {
			unconfirmed = append(unconfirmed, awaitConfirm)
			if err := awaitConfirms(s.Window - 1); err != nil {
				return err
			}
		}
	}
	s.ledger.published(sent)
	return awaitConfirms(0)
}

func (s *Session) receivedBody(body []byte) {
	var got light.Tally
	got.Add(len(body), binary.LittleEndian.Uint64(body))
	s.ledger.received(got)
}
