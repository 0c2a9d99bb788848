package httpapi

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren-mq/warren/broker/control"
)

// sampleJSON is a depth at one moment.
type sampleJSON struct {
	Sample    int64 `json:"sample"`
	Timestamp int64 `json:"timestamp"` // Unix milliseconds
}

func held(c control.Counts) int64 { return c.Ready + c.Unacked + c.Delayed + c.Damaged }

// addSamples answers lengths_age and lengths_incr, which are in seconds. The samples
// begin with the depths as they are now, and go back as far as the history does.
func (r *request) addSamples(d *depth, now control.Counts, history func() []control.Sample) {
	if !strings.Contains(r.URL.RawQuery, "lengths_age") {
		return
	}
	query := r.URL.Query()
	age, err1 := strconv.ParseUint(query.Get("lengths_age"), 10, 32)
	step, err2 := strconv.ParseUint(query.Get("lengths_incr"), 10, 32)
	if err1 != nil || err2 != nil {
		return
	}
	newest := time.Now().UnixMilli()
	due := newest
	for _, s := range slices.Backward(append(history(), control.Sample{Time: newest, Counts: now})) {
		if s.Time > due || newest-s.Time > 1000*int64(age) {
			continue
		}
		due = s.Time - 1000*int64(step)
		d.MessagesDetails.Samples = append(d.MessagesDetails.Samples, sampleJSON{held(s.Counts), s.Time})
		d.ReadyDetails.Samples = append(d.ReadyDetails.Samples, sampleJSON{s.Ready, s.Time})
		d.UnacknowledgedDetails.Samples = append(d.UnacknowledgedDetails.Samples, sampleJSON{s.Unacked, s.Time})
	}
}
