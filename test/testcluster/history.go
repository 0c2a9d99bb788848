package testcluster

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"
)

// messageID numbers a publisher's messages from 0, across its connections.
type messageID struct{ publisher, seq uint32 }

// body repeats the id, to a length that varies, so that any change to it shows.
func (id messageID) body() []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, id.publisher), id.seq), 1+int(id.seq*7%200))
}

// priority stays below 5, at which a quorum queue would reorder messages.
func (id messageID) priority() uint8 { return uint8(id.seq % 4) }

type sent struct {
	connection int
	confirmed  bool
	at         time.Time
}

type delivery struct {
	id          messageID
	mangled     bool
	redelivered bool
	// consumer tells one consumer of the queue from the next.
	consumer int
	at       time.Time
}

func received(body []byte, redelivered bool, consumer int) delivery {
	if len(body) < 8 {
		return delivery{mangled: true}
	}
	id := messageID{binary.BigEndian.Uint32(body), binary.BigEndian.Uint32(body[4:])}
	return delivery{id, !bytes.Equal(body, id.body()), redelivered, consumer, time.Now()}
}

// promises are what holds for a queue. Each gets every confirmed message of its
// publishers once, and again only with the flag and on a later consumer.
type promises struct {
	publishers []uint32
	// unordered queues need not keep a publisher's order.
	unordered bool
	// byPriority queues keep it within a priority, and deliver the higher ones first.
	byPriority bool
	// byGroup queues keep it within a group.
	byGroup bool
	// delay is the least time from a publish to its delivery.
	delay time.Duration
	// twin names a queue that gets each message in the same transaction.
	twin string
}

// history is all that the clients saw.
type history struct {
	sent      [][]sent // by publisher and seq
	queues    map[string]promises
	delivered map[string][]delivery // by queue, in order
	// promised says whether an object was last confirmed as declared or as deleted, and found whether it is there.
	promised, found map[string]bool
	// failures are the errors that no fault explains.
	failures []string
}

// violations lists each broken promise.
func (h *history) violations() []string {
	list := slices.Clone(h.failures)
	for _, queue := range slices.Sorted(maps.Keys(h.queues)) {
		for _, violation := range slices.Concat(h.checkDeliveries(queue), h.checkOrder(queue), h.checkComplete(queue)) {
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

func (h *history) wasSent(queue string, d delivery) bool {
	return !d.mangled && slices.Contains(h.queues[queue].publishers, d.id.publisher) && int(d.id.seq) < len(h.sent[d.id.publisher])
}

// checkDeliveries looks for deliveries that should not have happened.
func (h *history) checkDeliveries(queue string) (list []string) {
	lastConsumer := map[messageID]int{}
	for _, d := range h.delivered[queue] {
		consumer, seen := lastConsumer[d.id]
		lastConsumer[d.id] = d.consumer
		switch {
		case !h.wasSent(queue, d):
			list = append(list, fmt.Sprintf("invented: %v", d.id))
		case seen && !d.redelivered:
			list = append(list, fmt.Sprintf("unflagged repeat: %v", d.id))
		case seen && consumer == d.consumer:
			list = append(list, fmt.Sprintf("stored twice: %v", d.id))
		case d.at.Sub(h.sent[d.id.publisher][d.id.seq].at) < h.queues[queue].delay:
			list = append(list, fmt.Sprintf("early: %v", d.id))
		}
	}
	return list
}

// checkOrder looks at each message's first delivery.
func (h *history) checkOrder(queue string) (list []string) {
	promised := h.queues[queue]
	// An unconfirmed message may be overtaken by those of its publisher's next connection, and by no others.
	type source struct {
		publisher  uint32
		connection int
		priority   uint8
		group      uint32
	}
	const anyConfirmed = -1
	next := map[source]uint32{}
	seen := map[messageID]bool{}
	lowestPriority := uint8(255)
	for _, d := range h.delivered[queue] {
		if promised.unordered || !h.wasSent(queue, d) || seen[d.id] {
			continue
		}
		seen[d.id] = true
		var priority uint8
		if promised.byPriority {
			priority = d.id.priority()
		}
		var group uint32
		if promised.byGroup {
			group = d.id.group()
		}
		message := h.sent[d.id.publisher][d.id.seq]
		sources := []source{{d.id.publisher, message.connection, priority, group}}
		if message.confirmed {
			sources = append(sources, source{d.id.publisher, anyConfirmed, priority, group})
		}
		if priority > lowestPriority || slices.ContainsFunc(sources, func(s source) bool { return d.id.seq < next[s] }) {
			list = append(list, fmt.Sprintf("out of order: %v", d.id))
		}
		lowestPriority = min(lowestPriority, priority)
		for _, s := range sources {
			next[s] = d.id.seq + 1
		}
	}
	return list
}

// checkComplete looks for messages that should have been delivered.
func (h *history) checkComplete(queue string) (list []string) {
	seen := map[messageID]bool{}
	for _, d := range h.delivered[queue] {
		seen[d.id] = true
	}
	for _, publisher := range h.queues[queue].publishers {
		for seq, message := range h.sent[publisher] {
			if id := (messageID{publisher, uint32(seq)}); message.confirmed && !seen[id] {
				list = append(list, fmt.Sprintf("lost: %v", id))
			}
		}
	}
	for _, d := range h.delivered[h.queues[queue].twin] {
		if !seen[d.id] {
			list = append(list, fmt.Sprintf("half a transaction: %v", d.id))
		}
	}
	return list
}
