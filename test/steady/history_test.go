package steady

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheCheckerFindsEachBrokenPromise(t *testing.T) {
	for _, c := range []struct {
		stream, lines string
		excuses       Excuse
		want          string
	}{
		{"confirmed", "confirmed S 0, got S 0 false, got S 1 false", 0, ""},
		{"confirmed", "confirmed S 0, confirmed S 0, got S 0 false", LeaderLost, "confirmed twice"},
		{"confirmed", "confirmed S 0", LeaderLost | MemberLost, "lost"},
		{"confirmed", "got S 0 false, got S 0 true", LeaderLost, "given twice"},
		{"confirmed", "got S 0 true", 0, "marked for no reason"},
		{"confirmed", "got S 9 false", LeaderLost, "invented"},
		{"unconfirmed", "got S 1 false", LeaderLost, "skipped"},
		{"transient", "confirmed S 0", MemberStops, "lost"},
		{"transient", "confirmed S 0, got S 1 true", LeaderLost, ""},
		{"transient", "got S 1 false, got S 1 true", LeaderLost, "given twice"},
		{"transient", "got S 1 false, got S 1 false", LeaderLost, "given twice"},
		{"transient", "got S 1 false, got S 0 false", LeaderLost, "out of order"},
		{"exclusive", "got S 1 false", 0, "skipped"},
		{"exclusive", "closed 320", LeaderLost, "cut off"},
		{"exclusive", "closed 320", MemberStops, ""},
		{"exclusive", "closed reset", MemberStops, "cut off"},
	} {
		h := newHistory()
		h.excuses = c.excuses
		for line := range strings.SplitSeq("sent S 2, "+c.lines, ", ") {
			h.read(strings.ReplaceAll(line, " S ", " "+c.stream+" "))
		}
		found := fmt.Sprint(h.outcome().Violations)
		if c.want == "" && found != "[]" || !strings.HasPrefix(found, "["+c.want) {
			t.Errorf("%q on stream %s gives %s, want %q", c.lines, c.stream, found, c.want)
		}
	}
}
