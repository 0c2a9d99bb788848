package queue

import "github.com/warren-mq/warren/broker/journal"

// delay holds an entry back until it is due.
func (q *Queue) delay(s *Step, e Entry, due int64) {
	e.deadline = due
	q.annotate(s, &e, due)
	q.delayed.add(e)
}

func (q *Queue) annotate(s *Step, e *Entry, due int64) {
	if e.Home() == InLog {
		s.log.Annotate(Lane(q.id, e.Priority), e.Seq, journal.Note{Due: due, Attempts: uint32(e.Attempts), Weight: e.Size})
	}
}

// releaseDelayed moves on the entries that are due, and returns when the next one is.
func (q *Queue) releaseDelayed(s *Step) int64 {
	// A bounded share at a time, so that a million due at once do not hold the queue.
	const share = 4096
	var retries []Entry
	for n := 0; n < share && q.leaving.Len() < share && q.delayed.due() <= s.Now; n++ {
		// Only a retry has been delivered before.
		if e := q.delayed.take(); e.Attempts > 0 {
			retries = append(retries, e)
		} else {
			q.leave(e, Due)
		}
	}
	q.putBack(retries)
	return max(q.delayed.due(), s.Now+1)
}
