// Package client makes the broker's control calls over an amqp091-go connection.
package client

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
)

// Client makes any number of calls at once on one channel. It ends with that channel.
type Client struct {
	channel *amqp.Channel
	// done is closed when the channel has, and cause says why.
	done  chan struct{}
	cause error

	mu      sync.Mutex
	lastID  uint64
	waiting map[string]chan []byte
}

// New opens a channel for control calls.
func New(conn *amqp.Connection) (*Client, error) {
	channel, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	closed := channel.NotifyClose(make(chan *amqp.Error, 1))
	replies, err := channel.Consume(control.ReplyQueue, "", true, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	c := &Client{channel: channel, done: make(chan struct{}), cause: amqp.ErrClosed, waiting: map[string]chan []byte{}}
	go func() {
		for reply := range replies {
			if caller := c.forget(reply.CorrelationId); caller != nil {
				caller <- reply.Body
			}
		}
		if err := <-closed; err != nil {
			c.cause = err
		}
		close(c.done)
	}()
	return c, nil
}

// Close closes the channel, and fails the calls that wait.
func (c *Client) Close() error { return c.channel.Close() }

// Do makes a call. When the broker refuses it, the error is a *control.Error.
// When it may have taken effect without an answer, the error matches control.ErrOutcomeUnknown.
func Do[Request, Response any](ctx context.Context, c *Client, call control.Call[Request, Response], request Request) (Response, error) {
	var reply control.Reply[Response]
	body, err := json.Marshal(request)
	if err == nil {
		body, err = c.exchange(ctx, call.Name, body)
	}
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	switch {
	case err != nil:
		return reply.Result, fmt.Errorf("control call %s: %w", call.Name, err)
	case reply.Error != nil:
		return reply.Result, reply.Error
	default:
		return reply.Result, nil
	}
}

func (c *Client) exchange(ctx context.Context, name string, body []byte) ([]byte, error) {
	answer := make(chan []byte, 1)
	c.mu.Lock()
	c.lastID++
	id := strconv.FormatUint(c.lastID, 10)
	c.waiting[id] = answer
	c.mu.Unlock()
	defer c.forget(id)

	err := c.channel.PublishWithContext(ctx, control.Exchange, name, false, false, amqp.Publishing{
		ContentType: "application/json", CorrelationId: id, ReplyTo: control.ReplyQueue, Body: body,
	})
	if err != nil {
		return nil, err
	}
	select {
	case body := <-answer:
		return body, nil
	case <-c.done:
		if len(answer) > 0 {
			return <-answer, nil
		}
		return nil, unanswered(name, c.cause)
	case <-ctx.Done():
		return nil, unanswered(name, ctx.Err())
	}
}

// unanswered is the error of a call that was sent and got no answer.
func unanswered(name string, cause error) error {
	if control.OnlyReads(name) {
		return cause
	}
	return fmt.Errorf("%w: no answer came, and %w", cause, control.ErrOutcomeUnknown)
}

func (c *Client) forget(id string) chan []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	caller := c.waiting[id]
	delete(c.waiting, id)
	return caller
}
