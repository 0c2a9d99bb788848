package core

import (
	"maps"
	"slices"
	"sync"

	"github.com/warren-mq/warren/broker/queue"
)

const (
	// recheckInterval is how often, in milliseconds, a queue whose messages cannot leave
	// looks for a change of topology or an end to a shortage. That reads no message.
	recheckInterval = 500
	// probeSize is how many of the messages with no route are tried as soon as the topology changes.
	probeSize = 64
	// trickle is how many messages a consumed queue may hold, and still be given more while storage is short.
	trickle = 1024
)

// obstacles is what a queue knows of why its messages cannot leave. Queue.forwardMu guards it.
type obstacles struct {
	// targets are the queues that have no room.
	targets map[queue.Obstacle]*Queue
	// restoring is the last of them that was found being restored from a backup, or NoRoute.
	restoring queue.Obstacle
	// noRoute says why the last message that reached no queue did not.
	noRoute string

	// The first of the messages, and all of them, were last tried at these revisions of the topology.
	probed, swept uint64
	// toSweep lists the lines that are yet to be tried again in full.
	toSweep            []queue.Obstacle
	sweptAt, recheckAt int64

	// mu guards unblocked, the targets that have made room. It is taken with their locks held.
	mu        sync.Mutex
	unblocked []*Queue
}

// roomToForward is how much more the locked queue can be given by other queues, if nothing is to be refused.
func (q *Queue) roomToForward() (count, bytes int64) {
	count, bytes = queue.Unlimited, queue.Unlimited
	if q.ended {
		return count, bytes
	}
	if q.beingRestored() {
		return 0, 0
	}
	if q.state.Settings().Overflow != queue.DropHead {
		count, bytes = q.state.Room()
	}
	return min(count, q.roomInStorage()), bytes
}

// roomInStorage is how many more messages the locked queue can be given by other queues. Their
// dead letters may be many times their size, so while storage is short it gets only what is being taken.
func (q *Queue) roomInStorage() int64 {
	// A queue that another tenant pays for is bounded by its own limit.
	if !q.account.Overdrawn() || q.account != q.vhost.account {
		return queue.Unlimited
	}
	switch counts := q.state.Counts(); {
	case q.vhost.broker.budget.DiskExhausted() || counts.ReadyBytes > 1<<20:
		return 0
	case q.consumers > 0:
		return trickle - counts.Ready
	default:
		return 1 - counts.Ready - counts.Delayed
	}
}

// wakeSources tells the queues whose messages wait for the locked queue, once it has room for their first.
func (q *Queue) wakeSources() {
	if len(q.sources) == 0 {
		return
	}
	count, bytes := q.roomToForward()
	for source, size := range q.sources {
		if count > 0 && bytes >= size {
			delete(q.sources, source)
			o := source.obstacles
			o.mu.Lock()
			o.unblocked = append(o.unblocked, q)
			o.mu.Unlock()
			source.submit()
		}
	}
}

// awaitRoom has the target wake the queue when it can take the first message that waits for it. Both are locked.
func (q *Queue) awaitRoom(target *Queue) {
	obstacle := queue.Obstacle(target.id)
	size, waits := q.state.WaitsFor(obstacle)
	if !waits {
		delete(q.obstacles.targets, obstacle)
		delete(target.sources, q)
		return
	}
	if target.sources == nil {
		target.sources = map[*Queue]int64{}
	}
	q.obstacles.targets[obstacle], target.sources[q] = target, size
	if target.beingRestored() {
		q.obstacles.restoring = obstacle
	} else if q.obstacles.restoring == obstacle {
		q.obstacles.restoring = queue.NoRoute
	}
}

// retryWaiting takes one step with the messages that could not leave, if anything has changed for them.
func (q *Queue) retryWaiting(op *operation) {
	q.forwardMu.Lock()
	defer q.forwardMu.Unlock()
	o := q.obstacles
	if o.recheckAt <= op.step.Now {
		o.recheckAt = op.step.Now + recheckInterval
		q.recheck(op)
	}
	if target := o.nextUnblocked(); target != nil {
		target.mu.Lock()
		count, bytes := target.roomToForward()
		target.mu.Unlock()
		q.forwardWaiting(op, queue.Obstacle(target.id), min(count, moveBatch), bytes)
		q.submit()
	}
	q.sweep(op)
}

func (o *obstacles) nextUnblocked() (target *Queue) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.unblocked) > 0 {
		target, o.unblocked = o.unblocked[0], o.unblocked[1:]
	}
	return target
}

// recheck looks for room that nobody announces, and for new routes.
func (q *Queue) recheck(op *operation) {
	o := q.obstacles
	for _, target := range o.targets {
		target.mu.Lock()
		target.wakeSources()
		target.mu.Unlock()
	}
	revision := q.vhost.edits.Load()
	if revision == o.swept {
		return
	}
	hopeful := revision != o.probed && q.forwardWaiting(op, queue.NoRoute, probeSize, queue.Unlimited)
	o.probed = revision
	q.mu.Lock()
	defer q.mu.Unlock()
	// A sweep reads every message, so with no sign that it will help, many are swept seldom.
	if len(o.toSweep) == 0 && (hopeful || op.step.Now >= o.sweptAt+q.reported.Waiting/10) {
		o.swept, o.sweptAt = revision, op.step.Now
		o.toSweep = slices.DeleteFunc(q.state.Obstacles(), func(o queue.Obstacle) bool { return o == queue.Untried })
	}
}

// sweep takes one step in routing all the waiting messages again.
func (q *Queue) sweep(op *operation) {
	o := q.obstacles
	q.mu.Lock()
	_, sweeping := q.state.WaitsFor(queue.Untried)
	for ; !sweeping && len(o.toSweep) > 0; o.toSweep = o.toSweep[1:] {
		sweeping = q.state.Retry(o.toSweep[0])
	}
	q.mu.Unlock()
	if sweeping {
		q.forwardWaiting(op, queue.Untried, moveBatch, queue.Unlimited)
		q.submit()
	}
}

// shortagePrefix starts the reason of messages that wait for storage.
const shortagePrefix = "the broker is "

// explainWaiting words the reason for a person. The queue is locked, and so is forwardMu.
func (q *Queue) explainWaiting() string {
	o := q.obstacles
	if _, waits := q.state.WaitsFor(queue.NoRoute); waits {
		return o.noRoute
	}
	for _, obstacle := range slices.Sorted(maps.Keys(o.targets)) {
		if _, waits := q.state.WaitsFor(obstacle); !waits {
			continue
		}
		if alarm := q.account.Alarm(); alarm != nil && q.account.Overdrawn() {
			return shortagePrefix + alarm.String()
		}
		if obstacle == o.restoring {
			return o.targets[obstacle].destination() + " is being restored"
		}
		return o.targets[obstacle].destination() + " is full"
	}
	return q.waitingReason
}

// destination names the queue as its messages' senders know it.
func (q *Queue) destination() string {
	if q.role == holding {
		return "exchange '" + q.name + "'"
	}
	return "queue '" + q.name + "'"
}
