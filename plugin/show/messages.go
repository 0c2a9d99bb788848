package show

import (
	"encoding/hex"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/warren-mq/warren/broker/control"
)

// Messages writes what was peeked at.
func Messages(out io.Writer, peeked control.Peeked, asked control.PeekRequest) {
	for index, message := range peeked.Messages {
		writeMessage(out, fmt.Sprintf("#%d", asked.Offset+index+1), message)
	}
	total, noun := peeked.Ready, "ready message"
	if asked.Waiting {
		total, noun = peeked.Waiting, "waiting dead letter"
	}
	fmt.Fprintf(out, "%d of %s shown; none was consumed.\n", len(peeked.Messages), Count(total, noun))
	if !asked.Waiting && peeked.Waiting > 0 {
		fmt.Fprintf(out, "--waiting shows the %s that cannot leave the queue.\n", Count(peeked.Waiting, "dead letter"))
	}
	if shown := len(peeked.Messages); shown < asked.Count && int64(asked.Offset+shown) < total {
		fmt.Fprintln(out, "A peek reaches only the first 10,000 messages of a queue, and its first 8 MiB. `find` searches all of it.")
	}
}

// writeMessage writes a message under a title, with notes that are safe to print.
func writeMessage(out io.Writer, title string, message control.Message, notes ...string) {
	fmt.Fprintf(out, "%s  %s, key %q, %s", title, Exchange(message.Exchange), message.RoutingKey, size(int64(message.Size)))
	if message.Redelivered {
		fmt.Fprint(out, ", redelivered")
	}
	fmt.Fprintln(out)
	for _, note := range notes {
		fmt.Fprintf(out, "    %s\n", note)
	}
	headers := message.Properties.Headers
	message.Properties.Headers = nil
	if properties := compact(message.Properties); properties != "{}" {
		fmt.Fprintf(out, "    properties: %s\n", properties)
	}
	for _, header := range headers {
		fmt.Fprintf(out, "    header %s: %s\n", Text(header.Name), compact(header.Value))
	}
	body := hex.Dump(message.Body)
	if isText(message.Body) {
		body = Lines(string(message.Body))
	}
	for line := range strings.Lines(body) {
		fmt.Fprintf(out, "  | %s\n", strings.TrimSuffix(line, "\n"))
	}
	if rest := message.Size - len(message.Body); rest > 0 {
		fmt.Fprintf(out, "    … and %s more\n", size(int64(rest)))
	}
	fmt.Fprintln(out)
}

// Progress is a bar that is redrawn on a terminal, and elsewhere is a line every few seconds.
type Progress struct {
	Out      io.Writer
	Terminal bool
	drawn    time.Time
}

// Update shows how far the work is.
func (p *Progress) Update(done, total int64) {
	const width = 30
	interval, start, end := 5*time.Second, "", "\n"
	if p.Terminal {
		interval, start, end = 50*time.Millisecond, "\r", ""
	}
	if total == 0 || done < total && time.Since(p.drawn) < interval {
		return
	}
	p.drawn = time.Now()
	filled := int(width * done / total)
	fmt.Fprintf(p.Out, "%s[%s%s] %3d%%  %d/%d%s", start, strings.Repeat("█", filled), strings.Repeat("░", width-filled), 100*done/total, done, total, end)
}

// End leaves the bar's line.
func (p *Progress) End() {
	if p.Terminal && !p.drawn.IsZero() {
		fmt.Fprintln(p.Out)
	}
}
