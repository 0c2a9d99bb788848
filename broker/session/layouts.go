package session

import (
	"bytes"

	"github.com/warren-mq/warren/broker/queue"
)

func (c *codec) request(r *request) {
	number(c, &r.verb)
	number(c, &r.channel)
	number(c, &r.number)
	hasCall, hasConsumer := r.call != nil, r.consumer != nil
	c.flags(&r.confirmed, &r.doubtful, &hasCall, &hasConsumer)
	list(c, &r.publications, func(p *publication) {
		c.flags(&p.mandatory)
		c.message(&p.message)
		if c.reading {
			r.size += p.message.Footprint()
		}
	})
	// The leader has its own list of the deliveries, so a settlement is a tag and an outcome.
	var last uint64
	list(c, &r.settlements, func(s *settlement) {
		step := s.tag - last
		number(c, &step)
		number(c, &s.outcome)
		last += step
		if c.reading {
			s.tag = last
		}
	})
	if hasCall {
		c.call(made(c, &r.call))
	}
	if hasConsumer {
		c.consumer(made(c, &r.consumer))
	}
}

// made returns what a pointer is to be written from, or read into.
func made[T any](c *codec, pointer **T) *T {
	if c.reading {
		*pointer = new(T)
	}
	return *pointer
}

func (c *codec) call(call *Call) {
	x, q, b, login := &call.Exchange, &call.Queue, &call.Binding, &call.credentials
	number(c, &call.Verb)
	number(c, &call.count)
	c.flags(&call.ServerNamed, &call.IfUnused, &call.IfEmpty, &call.noAck, &call.interrupted, &call.blameless, &call.relayed,
		&x.Durable, &x.AutoDelete, &x.Internal, &q.Durable, &q.Exclusive, &q.AutoDelete, &b.ToExchange, &login.Loopback, &login.Certified)
	c.strings(&call.Name, &x.Name, &x.Type, &q.Name, &b.Source, &b.Destination, &b.Key, &login.Address, &login.Name, &login.Password)
	c.table(&x.Arguments)
	c.table(&q.Arguments)
	c.table(&b.Arguments)
}

func (c *codec) consumer(k *Consumer) {
	number(c, &k.id)
	number(c, &k.Spec.Prefetch)
	c.flags(&k.Spec.NoAck, &k.Spec.Exclusive)
	c.strings(&k.Tag, &k.Spec.Queue, &k.Spec.ReplyAddress)
	c.table(&k.Spec.Arguments)
}

func (c *codec) place(p *place) {
	number(c, &p.queue)
	number(c, &p.rank)
	number(c, &p.position)
}

func (c *codec) answer(a *answer) {
	number(c, &a.applied)
	number(c, &a.safe)
	c.results(&a.results)
}

func (c *codec) results(results *[]Result) {
	list(c, results, func(r *Result) {
		number(c, &r.first)
		number(c, &r.last)
		c.flags(&r.refused, &r.unroutable, &r.Found, &r.Retry, &r.configured, &r.lasting)
		if r.refused || r.unroutable {
			return
		}
		number(c, &r.channel)
		number(c, &r.Messages)
		number(c, &r.Consumers)
		c.error(&r.Err)
		c.place(&r.place)
		list(c, &r.returned, func(place *uint32) { number(c, place) })
	})
}

func (c *codec) entry(e *queue.Entry) {
	flags := e.Flags()
	number(c, &e.Seq)
	number(c, &e.Size)
	number(c, &e.Priority)
	number(c, &flags)
	if c.reading {
		e.SetFlags(flags)
	}
}

func (c *codec) cost(cost *Cost) {
	number(c, &cost.Bytes)
	number(c, &cost.Large)
}

// deliveries reads properties that differ from the message's in place.
func (c *codec) deliveries(d *Deliveries) {
	number(c, &d.channel)
	number(c, &d.consumerID)
	number(c, &d.FirstTag)
	number(c, &d.Left)
	number(c, &d.queue)
	number(c, &d.position)
	number(c, &d.timeout)
	c.flags(&d.noAck)
	c.cost(&d.Cost)
	list(c, &d.Items, func(item *Item) {
		c.entry(&item.Entry)
		c.message(&item.Entry.Message)
		var own []byte
		if !c.reading && !bytes.Equal(item.Properties, item.Entry.Message.Properties()) {
			own = item.Properties
		}
		c.bytes(&own)
		if c.reading && len(own) > 0 {
			item.Properties = own
		} else if c.reading {
			item.Properties = item.Entry.Message.Properties()
		}
	})
}

func (c *codec) notice(n *notice) {
	number(c, &n.kind)
	number(c, &n.channel)
	number(c, &n.id)
	c.error(&n.reason)
}

func (c *codec) welcome(w *welcome) {
	number(c, &w.lease)
	number(c, &w.lineage)
	c.watermarks(&w.watermarks)
}

func (c *codec) ending(e *ending) {
	c.flags(&e.clean)
	c.strings(&e.reason)
}

// watermarks reads into the map that is there, if there is one.
func (c *codec) watermarks(marks *watermarks) {
	count := c.length(len(*marks))
	if !c.reading {
		for session, last := range *marks {
			number(c, &session)
			number(c, &last)
		}
		return
	}
	if *marks == nil && count > 0 {
		*marks = watermarks{}
	}
	for range count {
		var session, last uint64
		number(c, &session)
		number(c, &last)
		if last == 0 {
			delete(*marks, session)
		} else {
			(*marks)[session] = last
		}
	}
}

func (c *codec) state(s *state) {
	c.strings(&s.user, &s.vhost)
	c.flags(&s.configured)
	list(c, &s.channels, c.channelState)
}

func (c *codec) channelState(ch *channelState) {
	number(c, &ch.id)
	number(c, &ch.number)
	number(c, &ch.sharedPrefetch)
	number(c, &ch.lastTag)
	c.flags(&ch.failed, &ch.closing)
	// A consumer is written in full the first time, and after that by its place among those.
	var known []*Consumer
	places := map[*Consumer]int{}
	consumer := func(k **Consumer) {
		at, ok := places[*k]
		if !ok {
			at = len(known)
		}
		number(c, &at)
		if at >= 0 && at < len(known) {
			*k = known[at]
			return
		}
		c.consumer(made(c, k))
		c.place(&(*k).place)
		places[*k], known = len(known), append(known, *k)
	}
	list(c, &ch.consumers, consumer)
	list(c, &ch.claims, func(one *claim) {
		consumer(&one.consumer)
		number(c, &one.tag)
		number(c, &one.settledBy)
		c.entry(&one.Entry)
	})
}
