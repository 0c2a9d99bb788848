package session

import (
	"bytes"
	"io"
	"sync"
)

// remote is a Link to a leader on another member.
type remote struct {
	stream
	member   *Member
	welcomed chan welcome
	done     chan struct{}
	how      ending

	portsMu sync.Mutex
	ports   map[uint64]*remotePort
	// served lists the sessions that have had events since the last were sent. Only the reader uses it.
	served []*remotePort
}

// Dialed returns a link over a connection whose other end is given to Host.Serve.
func (m *Member) Dialed(conn Conn) Link {
	r := &remote{
		member: m, welcomed: make(chan welcome, 1), done: make(chan struct{}), ports: map[uint64]*remotePort{},
		how: ending{reason: "this node has lost its connection to the leader"},
	}
	r.run(conn)
	go func() {
		_ = r.read(r.handle, r.sendServed) // However it ends, the sessions look for the next leader.
		r.sendServed()
		r.finish()
		conn.Abort()
		<-r.written
		close(r.done)
	}()
	return r
}

func (r *remote) Done() <-chan struct{} { return r.done }
func (r *remote) Close()                { r.conn.Abort() }
func (r *remote) ending() ending        { return r.how }

func (r *remote) connect(st *state, events events) port {
	p := &remotePort{link: r, id: st.id, events: events}
	r.portsMu.Lock()
	r.ports[p.id] = p
	r.portsMu.Unlock()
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
		r.welcomed <- next
	case alarmFrame:
		var vhost string
		var reasons []string
		c.strings(&vhost)
		list(c, &reasons, func(reason *string) { c.strings(reason) })
		r.member.setAlarm(vhost, reasons)
	case inspectFrame:
		go r.inspect(id, bytes.Clone(c.data))
	case endFrame:
		c.flags(&r.how.clean)
		c.strings(&r.how.reason)
		return io.EOF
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

func (r *remote) sendServed() {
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
	default:
		return errMalformed
	}
	return nil
}

// frameTarget is the size after which the rest of a session's requests go in another frame.
const frameTarget = 1 << 20

func (p *remotePort) submit(requests []*request, answered uint64) {
	for len(requests) > 0 {
		c := p.link.begin(requestsFrame, p.id)
		number(c, &answered)
		for start := len(c.data); len(requests) > 0 && len(c.data)-start < frameTarget; requests = requests[1:] {
			c.request(requests[0])
		}
		p.link.end()
		p.link.flush()
	}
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
	r := p.link
	r.portsMu.Lock()
	delete(r.ports, p.id)
	r.portsMu.Unlock()
	r.begin(forgetFrame, p.id)
	r.end()
	r.flush()
}
