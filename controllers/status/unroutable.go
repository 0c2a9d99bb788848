package status

import (
	"time"

	"github.com/warren-mq/warren/api/v1alpha1"
)

// unroutableQuiet is how long an exchange must route everything before its next unroutable message is another event.
const unroutableQuiet = 10 * time.Minute

// announceUnroutable records one event for each spell of unroutable messages. It names no
// key and no publisher, since the right to read events is not the right to read the exchange.
func (r *Reporter) announceUnroutable(before, obj Object) {
	exchange, ok := obj.(*v1alpha1.Exchange)
	if !ok {
		return
	}
	was, is := before.(*v1alpha1.Exchange).Status.LastUnroutableTime, exchange.Status.LastUnroutableTime
	if is != nil && (was == nil || is.Sub(was.Time) > unroutableQuiet) {
		r.Warn(obj, "Unroutable", "Messages are reaching no queue from this exchange. `kubectl warren unroutable` lists their keys and publishers.")
	}
}
