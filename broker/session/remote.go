package session

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
)

// remote is a Link to a leader on another member.
type remote struct {
	stream
	// id is the leader's for the stream, or 0 until it has given one.
	id       uint64
	member   *Member
	cancel   context.CancelFunc
	welcomed chan welcome
	done     chan struct{}
	how      ending
	// ended says that the leader's last frame has come.
	ended bool
	// window is how many bytes of one session's requests the leader may have yet to apply.
	window atomic.Int64

	portsMu sync.Mutex
	ports   map[uint64]*remotePort
	// served lists the sessions that have had events since the last were sent. Only the reader uses it.
	served []*remotePort
}

// Dialed returns a link over a connection whose other end is given to Host.Serve.
func (m *Member) Dialed(conn Conn, redial Redial) Link {
	ctx, cancel := context.WithCancel(context.Background())
	r := &remote{
		member: m, cancel: cancel, welcomed: make(chan welcome, 1), done: make(chan struct{}), ports: map[uint64]*remotePort{},
		how: ending{reason: "this node has lost its connection to the leader"},
	}
	r.open(m.budget)
	go r.run(ctx, conn, redial)
	return r
}

func (r *remote) Done() <-chan struct{} { return r.done }
func (r *remote) Close()                { r.cancel() }
func (r *remote) ending() ending        { return r.how }

// setPort adds a session's port, or with nil removes it.
func (r *remote) setPort(id uint64, p *remotePort) {
	r.portsMu.Lock()
	defer r.portsMu.Unlock()
	if p == nil {
		delete(r.ports, id)
	} else {
		r.ports[id] = p
	}
	r.window.Store(Window(r.member.budget.MemoryLimit(), len(r.ports)))
}

func (r *remote) connect(st *state, events events) port {
	p := &remotePort{link: r, id: st.id, events: events}
	r.setPort(p.id, p)
	r.begin(connectFrame, p.id).state(st)
	r.end()
	return p
}

func (r *remote) report(last welcome) (welcome, bool) {
	r.begin(reportFrame, 0).welcome(&last)
	r.end()
	r.flush()
	select {
	case next := <-r.welcomed:
		return next, true
	case <-r.done:
		return welcome{}, false
	}
}

func (r *remote) handle(kind frameKind, id uint64, c *codec) error {
	switch kind {
	case welcomeFrame:
		var next welcome
		c.welcome(&next)
		select {
		case r.welcomed <- next:
		default:
			return errMalformed
		}
	case alarmFrame:
		var vhost string
		var reasons []string
		c.strings(&vhost)
		list(c, &reasons, func(reason *string) { c.strings(reason) })
		r.member.setAlarm(vhost, reasons)
	case inspectFrame:
		go r.inspect(id, bytes.Clone(c.data))
	case endFrame:
		c.ending(&r.how)
		r.ended = true
		r.finish(ending{}) // The leader hangs up when it has this.
	case watermarksFrame:
		c.watermarks(&r.how.watermarks)
	default:
		r.portsMu.Lock()
		p := r.ports[id]
		r.portsMu.Unlock()
		if p != nil {
			return p.handle(kind, c)
		}
	}
	return nil
}

func (r *remote) inspect(id uint64, question []byte) {
	reply := r.member.Inspect(question)
	c := r.begin(inspectedFrame, id)
	c.data = append(c.data, reply...)
	r.end()
	r.flush()
}

func (r *remote) drained() {
	for i, p := range r.served {
		p.events.send(len(r.served) == 1)
		p.served, r.served[i] = false, nil
	}
	r.served = r.served[:0]
}

// remotePort is one session's share of a stream.
type remotePort struct {
	link   *remote
	id     uint64
	events events
	served bool
	// These count the bytes of requests: those sent, those that the leader has been asked to answer for, and those that it has applied.
	submitted, asked, applied atomic.Int64

	mu sync.Mutex
	// unreported is the cost of deliveries that have been sent, and that the leader has not been told of.
	unreported Cost
}

func (p *remotePort) handle(kind frameKind, c *codec) error {
	if !p.served {
		p.served, p.link.served = true, append(p.link.served, p)
	}
	switch kind {
	case answerFrame:
		var a answer
		c.answer(&a)
		if !c.malformed {
			p.events.answer(a)
		}
	case deliveriesFrame:
		d := deliveriesPool.Get().(*Deliveries)
		c.deliveries(d)
		d.borrowed = true
		if !c.malformed && !p.events.deliver(d) {
			p.sent(d.Cost)
		}
		d.releaseMessages()
		d.recycle()
	case noticeFrame:
		var n notice
		c.notice(&n)
		p.events.notify(n)
	case appliedFrame:
		var applied int64
		number(c, &applied)
		p.applied.Store(applied)
		p.events.relieved()
	default:
		return errMalformed
	}
	return nil
}

// frameTarget is the size after which the rest of a session's requests go in another frame.
const frameTarget = 64 << 10

func (p *remotePort) submit(requests []*request, answered uint64) {
	out := &p.link.out
	for len(requests) > 0 {
		c := p.link.begin(requestsFrame, p.id)
		number(c, &answered)
		start := out.size()
		for ; len(requests) > 0 && out.size()-start < frameTarget; requests = requests[1:] {
			c.request(requests[0])
		}
		submitted := p.submitted.Add(int64(out.size() - start))
		p.link.end()
		if submitted-p.asked.Load() >= p.link.window.Load()/2 {
			p.asked.Store(submitted)
			number(p.link.begin(askAppliedFrame, p.id), &submitted)
			p.link.end()
		}
	}
	p.link.flush()
}

// congested keeps a publisher from running far ahead of the leader, and so past an alarm that it has yet to hear of.
func (p *remotePort) congested() bool {
	applied := p.applied.Load()
	return p.submitted.Load()-applied > p.link.window.Load() && p.asked.Load() > applied
}

func (p *remotePort) sent(cost Cost) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unreported.Add(cost)
	if p.unreported.Bytes < minWindow/2 && p.unreported.Large == 0 {
		return // too little to hold the leader up
	}
	p.link.begin(sentFrame, p.id).cost(&p.unreported)
	p.link.end()
	p.link.flush()
	p.unreported = Cost{}
}

func (p *remotePort) forget() {
	p.link.setPort(p.id, nil)
	p.link.signal(forgetFrame, p.id)
}
