package session

import (
	"bytes"
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/internal/chans"
)

const (
	// alarmInterval is how often another member is told of alarms that its own publishers have not caused.
	alarmInterval = 100 * time.Millisecond
	// askTimeout is how long a member has to answer a question, and lingerTimeout to take the last frames.
	askTimeout    = 5 * time.Second
	lingerTimeout = time.Second
)

// serving is the leader's end of another member's stream.
type serving struct {
	stream
	attachment *attachment
	// proxies belongs to the reader.
	proxies map[uint64]*proxy
	working sync.WaitGroup

	stateMu   sync.Mutex
	alarms    map[string]*watchedAlarm
	questions map[uint64]chan []byte
	lastAsked uint64
}

type watchedAlarm struct {
	account *budget.Account
	told    *budget.Alarm
}

// Serve takes the sessions of another member, with that id in the group, until the connection or the host ends.
func (h *Host) Serve(conn Conn, member uint64) {
	s := &serving{proxies: map[uint64]*proxy{}, alarms: map[string]*watchedAlarm{}, questions: map[uint64]chan []byte{}}
	s.run(conn)
	s.attachment = h.attach(member, s)
	go s.watch()
	_ = s.read(s.handle, func() {}) // However it ends, the member is lost unless the host has closed.
	s.attachment.Close()
	conn.Abort()
	for _, p := range s.proxies {
		p.stop(false)
	}
	s.working.Wait()
	s.attachment.giveUp()
}

// watch passes alarms on until the attachment ends, and then says how it did.
func (s *serving) watch() {
	ticker := time.NewTicker(alarmInterval)
	defer ticker.Stop()
	for !chans.Closed(s.attachment.done) {
		select {
		case <-ticker.C:
			s.tellAlarms()
		case <-s.attachment.done:
		}
	}
	how := s.attachment.how
	c := s.begin(endFrame, 0)
	c.flags(&how.clean)
	c.strings(&how.reason)
	s.end()
	s.finish()
	// The member hangs up first, since closing with input unread would lose the last frames.
	time.AfterFunc(lingerTimeout, s.conn.Abort)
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
	case <-s.written:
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
	case p == nil:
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

// proxy stands on the leader for a session of another member. Its goroutine applies
// the requests, so that one session's wait for the disk holds up no other.
type proxy struct {
	stream  *serving
	id      uint64
	session *hosted
	wake    chan struct{}

	mu       sync.Mutex
	requests []*request
	answered uint64
	// account pays for the size of the requests that wait. It is nil until the session is open.
	account *budget.Account
	size    int64
	// stopped says that no more requests will come, and forgotten that the member has said so.
	stopped, forgotten bool
}

func (p *proxy) receive(c *codec) {
	p.mu.Lock()
	defer p.mu.Unlock()
	size := int64(len(c.data))
	number(c, &p.answered)
	for len(c.data) > 0 {
		r := newRequest(0, 0)
		c.request(r)
		if !c.malformed {
			p.requests = append(p.requests, r)
		}
	}
	if p.account != nil {
		p.size += size
		p.account.Charge(budget.Receiving, size)
	}
	chans.Signal(p.wake)
}

func (p *proxy) stop(forgotten bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped, p.forgotten = true, forgotten
	chans.Signal(p.wake)
}

func (p *proxy) run() {
	var (
		requests []*request
		account  *budget.Account
	)
	for stopped := false; !stopped; {
		<-p.wake
		p.mu.Lock()
		requests, p.requests = p.requests, requests[:0]
		answered, size := p.answered, p.size
		stopped, p.size, p.account = p.stopped, 0, account
		p.mu.Unlock()
		if len(requests) == 0 {
			continue
		}
		p.session.submit(requests, answered)
		for i, r := range requests {
			r.recycle()
			requests[i] = nil
		}
		if size > 0 {
			account.Charge(budget.Receiving, -size)
		}
		account = p.session.account
		if account != nil && account.Alarm() != nil {
			p.stream.tellAlarms()
		}
	}
	if p.forgotten {
		p.session.forget()
	}
}

func (p *proxy) answer(a answer) {
	p.stream.begin(answerFrame, p.id).answer(&a)
	p.stream.end()
}

func (p *proxy) deliver(d *Deliveries) bool {
	p.stream.begin(deliveriesFrame, p.id).deliveries(d)
	p.stream.end()
	return true
}

func (p *proxy) notify(n notice) {
	p.stream.begin(noticeFrame, p.id).notice(&n)
	p.stream.end()
}

func (p *proxy) send(bool) { p.stream.flush() }
