package manage

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/admin/diagnosis"
	"github.com/warren-mq/warren/broker/admin/stats"
	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/internal/top"
)

const (
	usualDiagnoses, maxDiagnoses = 20, 1000
	// maxStuck is how many of a queue's stuck consumers are named.
	maxStuck = 10
)

// Facts are what the queue is judged by.
func (q *Queue) Facts() diagnosis.Facts { return stats.Facts(&q.QueueStatus, &q.Rate) }

// Diagnose lists the queues that need a look, the worst first.
func (c *Caller) Diagnose(request control.DiagnoseRequest) (control.Diagnoses, error) {
	result := control.Diagnoses{Queues: []control.DiagnosedQueue{}}
	if request.Limit < 0 || request.Limit > maxDiagnoses {
		return result, invalid("the limit must be from 0 to %d", maxDiagnoses)
	}
	if request.Queue != "" {
		q, err := c.Queue(request.VHost, request.Queue)
		if err == nil {
			result.Queues = append(result.Queues, c.diagnose(q))
		}
		return result, err
	}
	worst, all, err := c.worstQueues(request.VHost, cmp.Or(request.Limit, usualDiagnoses))
	for _, ranked := range worst {
		// The verdict stays that of the walk. Only the oldest message is looked up now.
		if info, found := c.broker.Queue(ranked.VHost, ranked.Name); found {
			ranked.Oldest = info.Oldest
		}
		result.Queues = append(result.Queues, c.diagnose(&ranked.Queue))
	}
	result.Omitted = all - len(worst)
	return result, err
}

type rankedQueue struct {
	Queue
	urgency float64
}

func (c *Caller) worstQueues(vhost string, limit int) (worst []*rankedQueue, all int, err error) {
	vhosts, err := c.scope(vhost)
	if err != nil {
		return nil, 0, err
	}
	end, err := c.BeginWalk(context.Background(), vhost)
	if err != nil {
		return nil, 0, err
	}
	defer end()
	picker := top.New(limit, func(a, b *rankedQueue) int {
		return cmp.Or(cmp.Compare(b.urgency, a.urgency), strings.Compare(a.VHost, b.VHost), strings.Compare(a.Name, b.Name))
	})
	rates := c.sampler.Rates()
	var q rankedQueue
	for status := range c.broker.QueueStatuses(vhosts...) {
		rate := rates.OfQueue(status.ID)
		if rate == (stats.Rate{}) && status.Counts.Held() == 0 {
			continue // Most queues of a large broker are like this, and need no judging.
		}
		q.QueueStatus, q.Rate = *status, rate
		if facts := q.Facts(); facts.Judge().Severity > control.Fine {
			all++
			q.urgency = facts.Urgency()
			picker.Offer(&q)
		}
	}
	return picker.Sorted(), all, nil
}

func (c *Caller) diagnose(q *Queue) control.DiagnosedQueue {
	diagnosed := control.DiagnosedQueue{VHost: q.VHost, Name: q.Name, Counts: stats.CountsOf(q.Counts), Diagnosis: q.Facts().Explain()}
	diagnosed.OldestAt, diagnosed.WaitingReason = q.Oldest.Time, q.WaitingReason
	diagnosed.Diagnosis.Stuck = c.StuckOf(q)
	return diagnosed
}

// StuckOf is StuckAmong for a queue that the caller has been given.
func (c *Caller) StuckOf(q *Queue) []control.StalledConsumer {
	if q.Stuck.Consumers == 0 {
		return nil
	}
	return c.StuckAmong(c.server.LongestStuck(q.VHost, q.Name, maxStuck))
}

// StuckAmong names the consumers that have been stuck for longest, as far as the caller may know them.
func (c *Caller) StuckAmong(consumers []amqp.ConsumerInfo) (stuck []control.StalledConsumer) {
	for _, consumer := range consumers {
		if consumer.StuckFor == 0 {
			continue
		}
		one := control.StalledConsumer{Tag: consumer.Tag, Unacked: consumer.Unacked, Seconds: consumer.StuckFor / 1000}
		if connection := consumer.Connection.Info(); c.MaySeeClient(&connection) {
			name, _ := connection.Properties.Get("connection_name")
			one.Connection, one.User = connection.Name(), connection.User
			if name.IsText() {
				one.ConnectionName = string(name.Data)
			}
		}
		stuck = append(stuck, one)
	}
	slices.SortStableFunc(stuck, func(a, b control.StalledConsumer) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return stuck[:min(len(stuck), maxStuck)]
}

// completeReport adds what the sampler knows of a report's managed objects.
func (m *Manager) completeReport(report *control.Report) {
	for i := range report.Objects {
		switch object := &report.Objects[i]; {
		case object.ManagedBy == "":
		case object.Kind == control.KindQueue:
			q, _ := m.broker.Queue(object.VHost, object.Name)
			object.DeadLettered = maps.Collect(m.sampler.QueueTotals(&q.QueueStatus).DeadLettered.ByReason())
		case object.Kind == control.KindExchange:
			x, _ := m.broker.Exchange(object.VHost, object.Name)
			if unroutable := m.sampler.ExchangeSoFar(&x).Unroutable; unroutable.Count > 0 {
				object.Unroutable = &unroutable
			}
		}
	}
}
