package cluster

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// messageID numbers a publisher's messages from 0, across its connections. None is sent twice.
type messageID struct{ publisher, seq uint32 }

// body repeats the id, to a length that varies, so that any change to it shows.
func (id messageID) body() []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, id.publisher), id.seq), 1+int(id.seq*7%200))
}

type sent struct {
	connection int
	confirmed  bool
}

type delivery struct {
	id          messageID
	mangled     bool
	redelivered bool
}

func received(body []byte, redelivered bool) delivery {
	if len(body) < 8 {
		return delivery{mangled: true}
	}
	id := messageID{binary.BigEndian.Uint32(body), binary.BigEndian.Uint32(body[4:])}
	return delivery{id, !bytes.Equal(body, id.body()), redelivered}
}

// history is all that the clients saw. Every message is routed to every queue.
type history struct {
	sent      [][]sent              // by publisher and seq
	delivered map[string][]delivery // by queue, in order
	// promised says whether an object was last confirmed as declared or as deleted, and found whether it is there.
	promised, found map[string]bool
}

// violations lists each broken promise.
func (h *history) violations() (list []string) {
	for _, queue := range slices.Sorted(maps.Keys(h.delivered)) {
		for _, violation := range h.checkQueue(h.delivered[queue]) {
			list = append(list, violation+" in "+queue)
		}
	}
	for object, exists := range h.promised {
		if h.found[object] != exists {
			list = append(list, fmt.Sprintf("topology: %s should exist: %t", object, exists))
		}
	}
	return list
}

func (h *history) checkQueue(deliveries []delivery) (list []string) {
	// An unconfirmed message may be overtaken by those of its publisher's next connection, and by no others.
	type source struct {
		publisher  uint32
		connection int
	}
	const anyConfirmed = -1
	next := map[source]uint32{}
	seen := map[messageID]bool{}
	for _, d := range deliveries {
		switch id := d.id; {
		case d.mangled || int(id.publisher) >= len(h.sent) || int(id.seq) >= len(h.sent[id.publisher]):
			list = append(list, fmt.Sprintf("invented: %v", id))
		case seen[id] && !d.redelivered:
			list = append(list, fmt.Sprintf("unflagged repeat: %v", id))
		case !seen[id]:
			seen[id] = true
			message := h.sent[id.publisher][id.seq]
			sources := []source{{id.publisher, message.connection}}
			if message.confirmed {
				sources = append(sources, source{id.publisher, anyConfirmed})
			}
			if slices.ContainsFunc(sources, func(s source) bool { return id.seq < next[s] }) {
				list = append(list, fmt.Sprintf("out of order: %v", id))
			}
			for _, s := range sources {
				next[s] = id.seq + 1
			}
		}
	}
	for publisher, messages := range h.sent {
		for seq, message := range messages {
			if id := (messageID{uint32(publisher), uint32(seq)}); message.confirmed && !seen[id] {
				list = append(list, fmt.Sprintf("lost: %v", id))
			}
		}
	}
	return list
}

func TestCheckerFindsEachKindOfViolation(t *testing.T) {
	first := func(seq uint32) delivery { return received(messageID{0, seq}.body(), false) }
	again := func(seq uint32) delivery { return received(messageID{0, seq}.body(), true) }
	for _, test := range []struct {
		want       string
		deliveries []delivery
		missing    bool
	}{
		{want: "", deliveries: []delivery{first(0), again(0), first(2)}},
		{want: "", deliveries: []delivery{first(0), first(2), first(1)}},
		{want: "lost", deliveries: []delivery{first(0), first(1)}},
		{want: "invented", deliveries: []delivery{first(0), first(2), first(3)}},
		{want: "invented", deliveries: []delivery{first(0), received(messageID{0, 1}.body()[:16], false), first(2)}},
		{want: "out of order", deliveries: []delivery{first(2), again(0)}},
		{want: "out of order", deliveries: []delivery{first(1), first(0), first(2)}},
		{want: "unflagged repeat", deliveries: []delivery{first(0), first(0), first(2)}},
		{want: "topology", deliveries: []delivery{first(0), first(2)}, missing: true},
	} {
		h := history{
			sent:      [][]sent{{{0, true}, {0, false}, {1, true}}},
			delivered: map[string][]delivery{"queue": test.deliveries},
			promised:  map[string]bool{"queue": true},
			found:     map[string]bool{"queue": !test.missing},
		}
		if got, _, _ := strings.Cut(strings.Join(h.violations(), ";"), ":"); got != test.want {
			t.Errorf("%v: found %q, want %q", test.deliveries, got, test.want)
		}
	}
}
