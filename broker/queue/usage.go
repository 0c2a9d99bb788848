package queue

// About what one id takes in memory and in a checkpoint, and one delayed message in memory.
const (
	idMemory      = 96
	idStoredBytes = 48
	delayMemory   = 8
)

// TimerMemory is about the memory that the queue's ids and delayed messages take, bodies aside.
func (q *Queue) TimerMemory() int64 {
	return q.idCount()*idMemory + int64(q.delayed.count)*delayMemory
}

// IDBytes is about the room on disk that the queue's ids take.
func (q *Queue) IDBytes() int64 { return q.idCount() * idStoredBytes }

func (q *Queue) idCount() (count int64) {
	if q.seen != nil {
		count += int64(len(q.seen.ids))
	}
	if q.claims != nil {
		count += int64(len(q.claims.ids))
	}
	return count
}
