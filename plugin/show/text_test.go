package show

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/control"
)

func TestJSONCannotCommandATerminal(t *testing.T) {
	const text = "é\x1b\x7f\u009b\u202e\U000e0041\n"
	var out strings.Builder
	if err := JSON(&out, text); err != nil {
		t.Fatal(err)
	}
	if want := `"é\u001b\u007f\u009b\u202e\udb40\udc41\n"` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
	var back string
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != text {
		t.Errorf("it reads back as %q, with %v", back, err)
	}
}

func TestASearchTellsWaitingDeadLettersFromDelayedMessages(t *testing.T) {
	var out strings.Builder
	Found(&out, control.Found{Delayed: 5, Waiting: 4})
	for _, want := range []string{"and 1 delayed", "4 dead letters that cannot leave", "peek --waiting"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is not in %q", want, out.String())
		}
	}
}
