package stats

import (
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

const (
	historySpan = 5 * time.Minute
	// Busy objects get a history unasked while there are few, and any gets one when it is looked at.
	maxUnaskedHistories, maxHistories = 128, 192
)

type history struct {
	samples []control.Sample
	used    time.Time
	// login is set in a user's history, which sums the virtual hosts that the user has access to.
	login *core.Login
}

func (h *history) add(now time.Time, sample control.Sample) {
	sample.Time = now.UnixMilli()
	start := now.Add(-historySpan).UnixMilli()
	h.samples = append(slices.DeleteFunc(h.samples, func(s control.Sample) bool { return s.Time < start }), sample)
}

// History returns a subject's last minutes, and keeps recording them for a while.
func (s *Sampler) History(of Subject) []control.Sample { return s.history(of, nil) }

// Recorded returns a subject's last minutes, if they are being recorded.
func (s *Sampler) Recorded(of Subject) []control.Sample {
	<-s.restored
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.histories[of]; h != nil {
		return slices.Clone(h.samples)
	}
	return nil
}

// UserHistory is History for the sum of the virtual hosts that a user has access to.
func (s *Sampler) UserHistory(login *core.Login) []control.Sample {
	return s.history(Subject{control.KindUser, "", login.Name}, login)
}

func (s *Sampler) history(of Subject, login *core.Login) []control.Sample {
	<-s.restored
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.histories[of]
	if h == nil {
		if len(s.histories) >= maxHistories {
			s.evictLeastRecentlyUsed()
		}
		h = new(history)
		s.histories[of] = h
	}
	h.used, h.login = time.Now(), login
	return append([]control.Sample{}, h.samples...)
}

func (s *Sampler) evictLeastRecentlyUsed() {
	var oldest Subject
	for of, h := range s.histories {
		if of != (Subject{}) && (oldest == Subject{} || h.used.Before(s.histories[oldest].used)) {
			oldest = of
		}
	}
	delete(s.histories, oldest)
}

// record adds a sample to the subject's history, if it has one or is busy enough to get one.
func (s *Sampler) record(of Subject, now time.Time, sample control.Sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h, busy := s.histories[of], sample.Rates != control.Rates{}
	if h == nil && busy && len(s.histories) < maxUnaskedHistories {
		h = new(history)
		s.histories[of] = h
	}
	if h == nil {
		return
	}
	if busy {
		h.used = now
	}
	h.add(now, sample)
}

// finishHistories drops the histories that nobody uses, and records the users'.
func (s *Sampler) finishHistories(now time.Time, vhosts map[string]*control.Sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for of, h := range s.histories {
		if of != (Subject{}) && now.Sub(h.used) > historySpan {
			delete(s.histories, of)
		} else if h.login != nil {
			var sum control.Sample
			for name, vhost := range vhosts {
				if h.login.CanAccess(name) {
					Add(&sum, vhost.Counts, vhost.Rates)
				}
			}
			h.add(now, sum)
		}
	}
}
