package session

import (
	"sync"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/internal/chans"
)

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
	// asked is the number to give back once they have been applied, or 0.
	asked int64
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

func (p *proxy) askApplied(c *codec) {
	p.mu.Lock()
	defer p.mu.Unlock()
	number(c, &p.asked)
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
		answered, size, asked := p.answered, p.size, p.asked
		stopped, p.size, p.asked, p.account = p.stopped, 0, 0, account
		p.mu.Unlock()
		if len(requests) > 0 {
			p.session.submit(requests, answered)
		}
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
		if asked != 0 {
			number(p.stream.begin(appliedFrame, p.id), &asked)
			p.stream.end()
			p.stream.flush()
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

func (p *proxy) relieved() {}

func (p *proxy) deliver(d *Deliveries) bool {
	if d.hasTransient() {
		p.stream.tellWatermarks()
	}
	p.stream.begin(deliveriesFrame, p.id).deliveries(d)
	p.stream.end()
	return true
}

func (p *proxy) notify(n notice) {
	p.stream.begin(noticeFrame, p.id).notice(&n)
	p.stream.end()
}

func (p *proxy) send(bool) { p.stream.flush() }
