package replica

import (
	"bufio"
	"bytes"
	"testing"

	"github.com/warren-mq/warren/broker/journal"
)

func TestAStatusIsReadFromEarlierAndLaterReleases(t *testing.T) {
	full := status{1, 2, 3, 4, 5, 6, 7, 1, 0, 0, 0, 0, 0, 0}
	short := full
	short.Stalled = 0
	written := func(supports journal.Level) []byte {
		var data bytes.Buffer
		w := bufio.NewWriter(&data)
		writeFrame(w, frame{status: full}, supports)
		must(t, w.Flush())
		return data.Bytes()
	}
	if got, want := written(journal.Level1), []byte{1, 1, 2, 3, 4, 5, 6, 7}; !bytes.Equal(got, want) {
		t.Errorf("the first release is sent %v, and reads only %v", got, want)
	}
	for name, test := range map[string]struct {
		data []byte
		want status
	}{
		"level 1":                 {written(journal.Level1), short},
		"level 2":                 {written(journal.Level2), full},
		"with a further field":    {[]byte{frameStatus, 15, 1, 2, 3, 4, 5, 6, 7, 1, 0, 0, 0, 0, 0, 0, 42}, full},
		"with a field missing":    {[]byte{frameStatus, 7, 1, 2, 3, 4, 5, 6, 7}, short},
		"after an unknown kind 9": {append([]byte{9, 2, frameMessage, 0}, written(journal.Level2)...), full},
	} {
		r := frameReader{Reader: bufio.NewReader(bytes.NewReader(test.data))}
		if f, err := r.frame(); err != nil || f.status != test.want || r.Buffered() > 0 {
			t.Errorf("%s: got %+v (%v), with %d bytes left", name, f.status, err, r.Buffered())
		}
	}
}
