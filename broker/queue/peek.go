package queue

// Peek returns requests that read about the first limit ready messages, by priority and then in order, and takes none.
func (q *Queue) Peek(limit int, budget int64) []*Load {
	if q.groups != nil {
		return q.peekGrouped(limit, budget)
	}
	return q.peekLanes(limit, budget)
}

func (q *Queue) peekLanes(limit int, budget int64) []*Load {
	var loads []*Load
	for _, l := range q.lanes {
		head := &Load{id: q.id}
		q.readmit(l, max(limit, 1))
		for i := 0; i < l.head.Len() && limit > 0 && budget > 0; i++ {
			head.addCopy(*l.head.At(i))
			limit, budget = limit-1, budget-int64(l.head.At(i).Size)
		}
		if len(head.Entries) > 0 {
			loads = append(loads, head)
		}
		if l.tail.count > 0 && limit > 0 && budget > 0 {
			loads = append(loads, &Load{id: q.id, priority: l.priority, tail: l.tail, budget: budget})
			limit, budget = limit-int(min(l.tail.count, int64(limit))), budget-l.tail.bytes
		}
	}
	return loads
}

// PeekWaiting is Peek for the messages that cannot leave.
func (q *Queue) PeekWaiting(limit int, budget int64) []*Load {
	load := &Load{id: q.id}
	for e := range q.waiting.all() {
		if len(load.Entries) >= limit || budget <= 0 {
			break
		}
		load.addCopy(e)
		budget -= int64(e.Size)
	}
	if len(load.Entries) == 0 {
		return nil
	}
	return []*Load{load}
}

func (l *Load) addCopy(e Entry) {
	if e.Message != nil {
		e.Message.Retain()
	}
	l.Entries = append(l.Entries, e)
}
