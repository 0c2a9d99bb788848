package session

import (
	"bytes"
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/internal/chans"
)

const (
	// alarmInterval is how often another member is told of alarms that its own publishers have not caused.
	alarmInterval = 100 * time.Millisecond
	// askTimeout is how long a member has to answer a question.
	askTimeout = 5 * time.Second
)

// serving is the leader's end of another member's stream.
type serving struct {
	stream
	id         uint64
	attachment *attachment
	untold     untold
	working    sync.WaitGroup
	closeOnce  sync.Once
	// over is closed when no connection carries it, and none will.
	over chan struct{}

	// carrying is held while a connection is in use, and guards what follows.
	carrying sync.Mutex
	proxies  map[uint64]*proxy
	closed   bool

	stateMu sync.Mutex
	// conn is the latest connection, or nil.
	conn      Conn
	alarms    map[string]*watchedAlarm
	questions map[uint64]chan []byte
	lastAsked uint64
}

type watchedAlarm struct {
	account *budget.Account
	told    *budget.Alarm
}

func (h *Host) newStream(member uint64) *serving {
	s := &serving{
		id: core.RandomID(), proxies: map[uint64]*proxy{}, untold: untold{marks: watermarks{}}, over: make(chan struct{}),
		alarms: map[string]*watchedAlarm{}, questions: map[uint64]chan []byte{},
	}
	s.open(h.broker.Budget())
	h.attach(member, s)
	go s.watch()
	return s
}

// close ends the stream. The member is lost, unless the host has closed.
func (s *serving) close() {
	s.attachment.Close()
	s.replaceConn(nil)
	s.carrying.Lock()
	s.closed = true
	s.release()
	s.carrying.Unlock()
	close(s.over)
	s.attachment.host.removeStream(s)
	for _, p := range s.proxies {
		p.stop(false)
	}
	s.working.Wait()
	s.attachment.giveUp()
}

func (s *serving) drained() {}

// watch passes alarms on, and shows that the connection works, until the attachment ends. It then says how it did.
func (s *serving) watch() {
	ticker := time.NewTicker(alarmInterval)
	defer ticker.Stop()
	for !chans.Closed(s.attachment.done) {
		select {
		case <-ticker.C:
			s.tellAlarms()
			s.tellWatermarks()
			s.signal(receivedFrame, 0)
		case <-s.attachment.done:
		}
	}
	s.finish(s.attachment.how)
	// The member answers with an end of its own. To hang up before that could lose the last frames.
	for waited := time.Duration(0); s.attachment.expected(waited); waited += waitStep {
		select {
		case <-s.over:
			return
		case <-time.After(waitStep):
		}
	}
	s.closeOnce.Do(s.close)
}

// watchAlarm tells the member of a virtual host's alarm, now and whenever it changes.
func (s *serving) watchAlarm(vhost string, account *budget.Account) {
	s.stateMu.Lock()
	defer s.stateMu.Unlock()
	s.alarms[vhost] = &watchedAlarm{account: account}
	s.tellAlarm(vhost, s.alarms[vhost])
}

func (s *serving) tellAlarms() {
	s.stateMu.Lock()
	defer s.stateMu.Unlock()
	for vhost, w := range s.alarms {
		if w.account.Alarm() != w.told {
			s.tellAlarm(vhost, w)
		}
	}
}

func (s *serving) tellAlarm(vhost string, w *watchedAlarm) {
	w.told = w.account.Alarm()
	var reasons []string
	if w.told != nil {
		reasons = w.told.Reasons
	}
	c := s.begin(alarmFrame, 0)
	c.strings(&vhost)
	list(c, &reasons, func(reason *string) { c.strings(reason) })
	s.end()
	s.flush()
}

func (s *serving) ask(question []byte) []byte {
	reply := make(chan []byte, 1)
	s.stateMu.Lock()
	s.lastAsked++
	id := s.lastAsked
	s.questions[id] = reply
	s.stateMu.Unlock()
	defer s.takeQuestion(id)
	c := s.begin(inspectFrame, id)
	c.data = append(c.data, question...)
	s.end()
	s.flush()
	select {
	case data := <-reply:
		return data
	case <-s.attachment.done:
	case <-time.After(askTimeout):
	}
	return nil
}

func (s *serving) takeQuestion(id uint64) chan []byte {
	s.stateMu.Lock()
	defer s.stateMu.Unlock()
	reply := s.questions[id]
	delete(s.questions, id)
	return reply
}

func (s *serving) handle(kind frameKind, id uint64, c *codec) error {
	p := s.proxies[id]
	switch {
	case kind == connectFrame:
		st := &state{id: id}
		c.state(st)
		if c.malformed {
			return errMalformed
		}
		if p != nil {
			p.stop(false)
		}
		p = &proxy{stream: s, id: id, wake: make(chan struct{}, 1)}
		p.session = s.attachment.connect(st, p).(*hosted)
		s.proxies[id] = p
		s.working.Go(p.run)
	case kind == reportFrame:
		var last welcome
		c.welcome(&last)
		go s.welcome(last)
	case kind == inspectedFrame:
		if reply := s.takeQuestion(id); reply != nil {
			reply <- bytes.Clone(c.data)
		}
	case kind == endFrame:
		return errEnded
	case p == nil:
	case kind == askAppliedFrame:
		p.askApplied(c)
	case kind == requestsFrame:
		p.receive(c)
	case kind == sentFrame:
		var cost Cost
		c.cost(&cost)
		p.session.sent(cost)
	case kind == forgetFrame:
		delete(s.proxies, id)
		p.stop(true)
	default:
		return errMalformed
	}
	return nil
}

func (s *serving) welcome(last welcome) {
	if next, ok := s.attachment.report(last); ok {
		s.begin(welcomeFrame, 0).welcome(&next)
		s.end()
		s.flush()
	}
}
