package queue

// About what an id takes in a map in memory, and on disk in a checkpoint and in its table.
const (
	idMemory      = 64
	idStoredBytes = 96
)

// TimerMemory is about the memory that the queue's ids and delayed messages take, bodies aside.
// It does not grow with the number that are stored.
func (q *Queue) TimerMemory() int64 {
	var size int64
	for _, l := range q.delayed.lists {
		size += int64(cap(l.near)) * entrySize
	}
	if q.ids == nil {
		return size
	}
	count := q.ids.held.most + q.ids.cache.order.Len()
	for t := range q.idTables() {
		count += t.inMemory()
	}
	return size + int64(count)*idMemory
}

// IDBytes is about the room on disk that the queue's ids take.
func (q *Queue) IDBytes() (size int64) {
	for t := range q.idTables() {
		size += t.count * idStoredBytes
	}
	return size
}
