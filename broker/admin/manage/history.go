package manage

import (
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

// History returns the last minutes of a queue, an exchange, or all that the caller sees.
func (c *Caller) History(request control.HistoryRequest) (control.History, error) {
	var (
		of    subject
		login *core.Login
		err   error
	)
	switch {
	case request.Queue != "":
		of = subject{control.KindQueue, request.VHost, request.Queue}
		_, err = c.Queue(of.vhost, of.name)
	case request.Exchange != "":
		of = subject{control.KindExchange, request.VHost, control.ExchangeName(request.Exchange)}
		_, err = c.Exchange(of.vhost, of.name)
	case !c.is(monitor):
		of, login, err = subject{control.KindUser, "", c.Name()}, c.login, c.require(management)
	}
	if err != nil {
		return control.History{}, err
	}
	return control.History{Samples: c.sampler.history(of, login)}, nil
}

type history struct {
	samples []control.Sample
	used    time.Time
	login   *core.Login // of a user's history
}

func (h *history) record(now time.Time, sample control.Sample) {
	sample.Time = now.UnixMilli()
	start := now.Add(-historySpan).UnixMilli()
	h.samples = append(slices.DeleteFunc(h.samples, func(s control.Sample) bool { return s.Time < start }), sample)
}

// history returns a subject's samples, and keeps taking them for a while. The login is for a user's.
func (s *sampler) history(of subject, login *core.Login) []control.Sample {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.histories[of]
	if h == nil {
		if len(s.histories) >= maxHistories {
			s.dropStalest()
		}
		h = &history{login: login}
		s.histories[of] = h
	}
	h.used = time.Now()
	return append([]control.Sample{}, h.samples...)
}

func (s *sampler) dropStalest() {
	var stalest subject
	for of, h := range s.histories {
		if of != (subject{}) && (stalest == subject{} || h.used.Before(s.histories[stalest].used)) {
			stalest = of
		}
	}
	delete(s.histories, stalest)
}
