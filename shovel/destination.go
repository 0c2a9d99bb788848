package shovel

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"strings"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
)

// The headers that keep what a broker other than Warren has no place for.
const (
	ExchangeHeader   = "x-moved-exchange"
	RoutingKeyHeader = "x-moved-routing-key"
	// CCHeader takes the place of CC, by which the message would be routed to further queues.
	CCHeader = "x-moved-cc"
)

// destination publishes with confirms. It outlasts its connections.
type destination struct {
	Destination
	options *Options
	// blocked holds the reason for which the broker blocks publishers, or nil.
	blocked *atomic.Pointer[string]
	// window is how many messages are sent before their confirms are awaited.
	window int
	// hasRefused says that a queue of a broker other than Warren has been full, and so may be again.
	hasRefused bool
	// userInHeader says that the broker does not let the login claim another user.
	userInHeader bool

	conn   *connection
	socket *corkedSocket
	// warren says that the broker understands control.Origin.
	warren  bool
	channel *amqp.Channel
	answers chan answer
	closed  chan *amqp.Error
}

// open makes whichever of the connection and the channel is missing.
func (d *destination) open(ctx context.Context) error {
	if d.conn == nil || d.conn.IsClosed() {
		if err := d.connect(ctx); err != nil {
			return err
		}
	}
	if d.channel != nil && !d.channel.IsClosed() {
		return nil
	}
	channel, err := d.conn.Channel()
	if err == nil {
		err = channel.Confirm(false)
	}
	if err != nil {
		d.close()
		return explain("cannot publish at the destination", err)
	}
	d.channel = channel
	// There is room for a return and a confirm of each message, so the library never waits to hand one over.
	d.answers = make(chan answer, 2*maxBatch)
	go collect(channel.NotifyPublish(make(chan amqp.Confirmation, maxBatch)), channel.NotifyReturn(make(chan amqp.Return)), d.answers)
	d.closed = channel.NotifyClose(make(chan *amqp.Error, 1))
	return nil
}

// answer is a returned message, or else a confirm.
type answer struct {
	returned *amqp.Return
	ack      bool
}

// collect passes on a channel's answers until it closes. Returns has no buffer, which keeps each ahead of its confirm.
func collect(confirms <-chan amqp.Confirmation, returns <-chan amqp.Return, answers chan<- answer) {
	defer close(answers)
	for {
		select {
		case confirm, open := <-confirms:
			if !open {
				return
			}
			answers <- answer{ack: confirm.Ack}
		case returned, open := <-returns:
			if open {
				answers <- answer{returned: &returned}
			} else {
				returns = nil
			}
		}
	}
}

func (d *destination) connect(ctx context.Context) (err error) {
	d.close()
	d.conn, err = connect(ctx, "destination", d.options.To, d.options.Name, func(socket net.Conn) net.Conn {
		d.socket = &corkedSocket{Conn: socket}
		return d.socket
	})
	if err != nil {
		return err
	}
	capabilities, _ := d.conn.Properties["capabilities"].(amqp.Table)
	d.warren = capabilities[control.MovedCapability] == true
	blockings := d.conn.NotifyBlocked(make(chan amqp.Blocking, 1))
	go func() {
		defer d.blocked.Store(nil)
		for blocking := range blockings {
			if blocking.Active {
				d.blocked.Store(&blocking.Reason)
			} else {
				d.blocked.Store(nil)
			}
		}
	}()
	return nil
}

func (d *destination) close() {
	if d.conn != nil {
		d.conn.close()
	}
	d.conn, d.channel = nil, nil
}

// send offers the first of the batch's messages that are not confirmed, and notes the answers on them.
func (d *destination) send(ctx context.Context, batch []*parcel) error {
	if err := d.open(ctx); err != nil {
		return err
	}
	sent, err := d.publish(batch)
	if err != nil && !d.channel.IsClosed() {
		d.conn.cut()
	}
	trouble := d.await(sent)
	if trouble == nil && err != nil {
		trouble = d.failure(batch[0])
	}
	if trouble != nil {
		d.window = 1
		return trouble
	}
	// Only Warren keeps the messages behind a refused one from overtaking it.
	if !d.hasRefused {
		d.window = min(2*d.window, maxBatch)
	}
	return nil
}

func (d *destination) publish(batch []*parcel) (sent []*parcel, err error) {
	d.socket.cork()
	for _, p := range batch {
		if p.confirmed {
			continue
		}
		exchange, key := d.address(p)
		if err = d.channel.Publish(exchange, key, true, false, d.publishing(p, len(sent) == 0)); err != nil {
			break
		}
		sent = append(sent, p)
		if len(sent) == d.window {
			break
		}
	}
	return sent, cmp.Or(err, d.socket.uncork())
}

// await notes the answers to the messages that were sent, and returns why any is not confirmed.
func (d *destination) await(sent []*parcel) error {
	var acks []bool
	// A return comes before its message's confirm, and is told by its content.
	var returned []*amqp.Return
	for len(acks) < len(sent) {
		next, open := <-d.answers
		if !open {
			break
		}
		if next.returned != nil {
			returned = append(returned, next.returned)
		} else {
			acks = append(acks, next.ack)
		}
	}
	var err error
	for i, p := range sent {
		if i >= len(acks) {
			// It may have arrived, and only its confirm be lost.
			p.origin.MayRepeat = true
			continue
		}
		ack := acks[i]
		switch _, key := d.address(p); {
		case wasReturned(p, key, returned) && d.Queue != "":
			err = cmp.Or(err, refusalf("the destination has no %s", d.Destination))
		case wasReturned(p, key, returned):
			err = cmp.Or(err, refusalf("%s at the destination routes the key %q to no queue", d.Destination, key))
		case !ack:
			err = cmp.Or(err, refusalf("%s at the destination refuses the next message: a queue is full or unavailable", d.Destination))
		default:
			p.confirmed = true
		}
		p.refused = !p.confirmed
		d.hasRefused = d.hasRefused || !ack && !d.warren
	}
	if err == nil && len(acks) < len(sent) {
		return d.failure(sent[len(acks)])
	}
	return err
}

// wasReturned errs towards yes between messages that look alike, which at worst sends one twice.
func wasReturned(p *parcel, key string, returned []*amqp.Return) bool {
	return slices.ContainsFunc(returned, func(r *amqp.Return) bool {
		return r.RoutingKey == key && r.MessageId == p.MessageId && bytes.Equal(r.Body, p.Body)
	})
}

// failure explains why the channel closed while a message waited for its answer.
func (d *destination) failure(p *parcel) error {
	reason := closeReason(d.closed)
	if strings.Contains(reason.Error(), "user_id property") {
		d.userInHeader = true
	}
	err := explain("cannot publish at the destination", reason)
	_, p.refused = err.(*refusal) //nolint:errorlint // explain does not wrap a refusal
	return err
}

func (d *destination) address(p *parcel) (exchange, key string) {
	switch {
	case d.Queue != "":
		return "", d.Queue
	case d.RoutingKey != nil:
		return d.Exchange, *d.RoutingKey
	default:
		return d.Exchange, p.RoutingKey
	}
}

func (d *destination) publishing(p *parcel, first bool) amqp.Publishing {
	m := amqp.Publishing{
		Headers: make(amqp.Table, len(p.Headers)+1), ContentType: p.ContentType, ContentEncoding: p.ContentEncoding,
		DeliveryMode: p.DeliveryMode, Priority: p.Priority, CorrelationId: p.CorrelationId, ReplyTo: p.ReplyTo,
		Expiration: p.Expiration, MessageId: p.MessageId, Timestamp: p.Timestamp, Type: p.Type, AppId: p.AppId, Body: p.Body,
	}
	maps.Copy(m.Headers, p.Headers)
	if d.warren {
		origin := p.origin
		origin.Restart, origin.UserID = first, p.UserId
		if d.Queue != "" {
			origin.KeepAddress, origin.Exchange, origin.RoutingKey = true, p.Exchange, p.RoutingKey
		}
		m.Headers[control.MovedHeader] = origin.Append(make([]byte, 0, 96))
		return m
	}
	if d.userInHeader && p.UserId != "" {
		m.Headers[control.MovedUserHeader] = p.UserId
	} else {
		m.UserId = p.UserId
	}
	if d.Queue == "" {
		return m
	}
	if p.Exchange != "" || p.RoutingKey != d.Queue {
		m.Headers[ExchangeHeader], m.Headers[RoutingKeyHeader] = p.Exchange, p.RoutingKey
	}
	if keys, found := m.Headers["CC"]; found {
		m.Headers[CCHeader] = keys
		delete(m.Headers, "CC")
	}
	return m
}
