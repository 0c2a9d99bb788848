package stats

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/queue"
)

// A leader leaves its totals and histories in the log, and the next one shows them with its own added.
// Prometheus is not given those. It keeps a series for each pod, and would count them twice.

const (
	// saveInterval is how often they are saved while messages flow. A crash loses that much.
	saveInterval = 30 * time.Second
	// maxSavedObjects is how many queues and exchanges keep their totals.
	maxSavedObjects = 10_000
)

// saved is part of the on-disk format, as gzipped JSON.
type saved struct {
	Totals    core.Totals    `json:"totals"`
	Objects   []savedTotals  `json:"objects,omitempty"`
	Histories []savedHistory `json:"histories,omitempty"`
}

type savedSubject struct {
	Kind  control.Kind `json:"kind,omitempty"`
	VHost string       `json:"vhost,omitempty"`
	Name  string       `json:"name,omitempty"`
}

func (s savedSubject) subject() Subject { return Subject{s.Kind, s.VHost, s.Name} }

func (s Subject) saved() savedSubject { return savedSubject{s.kind, s.vhost, s.name} }

type savedTotals struct {
	savedSubject
	// ID tells an object from a later one of the same name.
	ID uint64 `json:"id"`
	// For an exchange, Published, Delivered and Refusals stand for In, Out and Unroutable.
	Totals queue.Totals `json:"totals"`
}

type savedHistory struct {
	savedSubject
	Samples []control.Sample `json:"samples"`
}

// earlier is what earlier leaders counted. It does not change.
type earlier struct {
	totals  core.Totals
	objects map[Subject]savedTotals
}

// restore takes over what the last leader saved. Figures that cannot be read start again from zero.
func (s *Sampler) restore(value []byte) {
	var last saved
	reader, err := gzip.NewReader(bytes.NewReader(value))
	if err != nil || json.NewDecoder(reader).Decode(&last) != nil {
		return
	}
	s.earlier = earlier{last.Totals, make(map[Subject]savedTotals, len(last.Objects))}
	for _, object := range last.Objects {
		s.earlier.objects[object.subject()] = object
	}
	start := s.since.Add(-historySpan).UnixMilli()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range last.Histories {
		samples := slices.DeleteFunc(h.Samples, func(sample control.Sample) bool { return sample.Time < start })
		s.histories[h.subject()] = &history{samples: samples, used: s.since}
	}
}

// save does nothing if this leader has counted nothing since the last time.
func (s *Sampler) save() {
	s.saveMu.Lock()
	defer s.saveMu.Unlock()
	own := s.broker.Totals()
	if own == s.savedAt {
		return
	}
	s.savedAt = own
	all := saved{Totals: s.Totals(), Objects: s.objectTotals()}
	s.mu.Lock()
	for of, h := range s.histories {
		all.Histories = append(all.Histories, savedHistory{of.saved(), slices.Clone(h.samples)})
	}
	s.mu.Unlock()
	var value bytes.Buffer
	// None of these can fail, with a valid level and a buffer to write to.
	writer, _ := gzip.NewWriterLevel(&value, gzip.BestSpeed)
	_ = json.NewEncoder(writer).Encode(all)
	_ = writer.Close()
	s.broker.SaveFigures(value.Bytes())
}

func (s *Sampler) objectTotals() (objects []savedTotals) {
	add := func(of Subject, id uint64, totals queue.Totals) {
		if totals != (queue.Totals{}) && len(objects) < maxSavedObjects {
			objects = append(objects, savedTotals{of.saved(), id, totals})
		}
	}
	for _, v := range s.broker.VHosts() {
		for info := range s.broker.Exchanges(v.Name) {
			x := s.ExchangeSoFar(info)
			add(Exchange(v.Name, x.Name), x.ID, queue.Totals{Published: x.In, Delivered: x.Out, Refusals: x.Unroutable.Count})
		}
		for q := range s.broker.QueueStatuses(v.Name) {
			add(Queue(v.Name, q.Name), q.ID, s.QueueTotals(q))
		}
	}
	return objects
}

func (s *Sampler) earlierTotals(of Subject, id uint64) queue.Totals {
	<-s.restored
	if object := s.earlier.objects[of]; object.ID == id {
		return object.Totals
	}
	return queue.Totals{}
}

// QueueTotals are a queue's, with those of earlier leaders added.
func (s *Sampler) QueueTotals(q *core.QueueStatus) queue.Totals {
	totals := s.earlierTotals(Queue(q.VHost, q.Name), q.ID)
	totals.Add(q.Totals)
	return totals
}

// ExchangeSoFar adds what earlier leaders counted to an exchange's totals.
func (s *Sampler) ExchangeSoFar(info *core.ExchangeInfo) core.ExchangeInfo {
	x := *info
	totals := s.earlierTotals(Exchange(x.VHost, x.Name), x.ID)
	x.In += totals.Published
	x.Out += totals.Delivered
	x.Unroutable.Count += totals.Refusals
	return x
}

// Totals are the broker's, with those of earlier leaders added.
func (s *Sampler) Totals() core.Totals {
	<-s.restored
	sum, before := s.broker.Totals(), &s.earlier.totals
	sum.Add(before.Totals)
	sum.Received += before.Received
	sum.Unroutable += before.Unroutable
	sum.Refused += before.Refused
	sum.QueuesCreated += before.QueuesCreated
	sum.QueuesDeleted += before.QueuesDeleted
	return sum
}
