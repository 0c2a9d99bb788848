package queue

import "github.com/warren-mq/warren/broker/journal"

// Restore takes over the messages that a queue has in the log. No message is read.
func (q *Queue) Restore(state journal.State, streams []journal.LaneInfo) {
	for _, stream := range streams {
		l := q.lane(uint8(stream.ID))
		l.tail = tail{from: stream.First, last: stream.Last, count: stream.Count, bytes: stream.Weight, logged: true}
		q.lastSeq = max(q.lastSeq, stream.Last)
		var returned []Entry
		state.Notes(stream.ID, func(seq uint64, note journal.Note) {
			e := Entry{Seq: seq, Size: note.Weight, Attempts: uint16(note.Attempts), Priority: l.priority, flags: uint8(InLog), deadline: note.Due}
			if e.Attempts > 0 {
				e.flags |= redelivered
			}
			l.tail.skip(span{seq, seq})
			l.tail.count--
			l.tail.bytes -= int64(e.Size)
			if note.Due > 0 {
				q.delayed.add(e)
			} else {
				returned = append(returned, e)
			}
		})
		if l.tail.count == 0 {
			l.tail.reset()
		}
		q.ready += l.tail.count
		q.readyBytes += l.tail.bytes
		q.putBack(returned)
	}
}
