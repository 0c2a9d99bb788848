package steady

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/hack/toolbox"
)

// Pika is the client in Python, with Debian's packages.
func Pika(url string) Program {
	return command("/usr/bin/python3", "-u", toolbox.Root("test", "steady", "steady.py"), url)
}

// BuildJava compiles the client in Java, with Debian's packages.
func BuildJava(tb testing.TB) func(url string) Program {
	tb.Helper()
	const jars = "/usr/share/java/amqp-client.jar:/usr/share/java/slf4j-api.jar:/usr/share/java/slf4j-nop.jar"
	dir := tb.TempDir()
	if output, err := exec.CommandContext(tb.Context(), "javac", "-cp", jars, "-d", dir, toolbox.Root("test", "steady", "Steady.java")).CombinedOutput(); err != nil {
		tb.Fatalf("%v\n%s", err, output)
	}
	return func(url string) Program {
		return command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", jars+":"+dir, "Steady", url)
	}
}

func command(name string, arguments ...string) Program {
	return func(ctx context.Context, prefix string, report io.Writer) error {
		var errs bytes.Buffer
		cmd := exec.CommandContext(ctx, name, append(arguments, prefix)...)
		cmd.Stdout, cmd.Stderr = report, &errs
		return fmt.Errorf("%w %q", cmd.Run(), &errs)
	}
}

// Go is the client on amqp091-go.
func Go(dial func() (*amqp.Connection, error)) Program {
	return func(ctx context.Context, prefix string, report io.Writer) error {
		conn, err := dial()
		if err != nil {
			return err
		}
		closed := conn.NotifyClose(make(chan *amqp.Error, 1))
		hangUp := func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }
		// The streams end first, since an ack that follows connection.close is ignored.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, hangUp) })()
		var running sync.WaitGroup
		failures := make(chan error, len(streams))
		for name, s := range streams {
			running.Go(func() {
				failures <- s.run(ctx, conn, name, prefix+name, report)
				cancel()
			})
		}
		running.Wait()
		hangUp()
		if reason := <-closed; reason != nil {
			return reason
		}
		return <-failures
	}
}

// run returns once the context ends, the channel has closed, or the consumer has been cancelled.
func (s stream) run(ctx context.Context, conn *amqp.Connection, name, key string, report io.Writer) error {
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	closed := channel.NotifyClose(make(chan *amqp.Error, 1))
	deliveries, err := s.subscribe(channel, key)
	if err != nil {
		return err
	}
	say := func(event ...any) { _, _ = fmt.Fprintln(report, event...) }
	confirms := channel.NotifyPublish(make(chan amqp.Confirmation, 4*held))
	var unacked []amqp.Delivery
	next := time.NewTimer(0)
	for sent, received, unconfirmed := 0, 0, 0; ; {
		// An error in sending shows as the end of the deliveries.
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-next.C:
			next.Reset(pause(sent - received))
			if unconfirmed < cap(confirms) {
				say("sent", name, sent)
				_ = channel.Publish("amq.direct", key, false, false, s.message(sent))
				sent++
				if s.confirmed {
					unconfirmed++
				}
			}
		case confirm, open := <-confirms:
			if !open {
				confirms = nil
				continue
			}
			unconfirmed--
			say(map[bool]string{true: "confirmed", false: "nacked"}[confirm.Ack], name, confirm.DeliveryTag-1)
		case d, open := <-deliveries:
			if !open {
				_ = channel.Close() // in case only the consumer has ended
				return fmt.Errorf("the consumer of stream %s has ended: %w", name, <-closed)
			}
			unacked = append(unacked, d)
			if len(unacked) > held {
				// A report of this delivery says that the ack went out too.
				if err := unacked[0].Ack(false); err != nil {
					return err
				}
				unacked = unacked[1:]
			}
			received, _ = strconv.Atoi(string(d.Body)) // The checker reports any other body.
			say("got", name, string(d.Body), d.Redelivered)
		}
	}
}

// pause is the time between messages. It keeps a slow machine from building a backlog.
func pause(ahead int) time.Duration {
	if ahead > 3*held {
		return 200 * time.Millisecond
	}
	return 5 * time.Millisecond
}

func (s stream) message(n int) amqp.Publishing {
	m := amqp.Publishing{Body: []byte(strconv.Itoa(n))}
	if s.persistent {
		m.DeliveryMode = amqp.Persistent
	}
	return m
}

func (s stream) subscribe(channel *amqp.Channel, key string) (<-chan amqp.Delivery, error) {
	name := key
	if s.exclusive {
		name = ""
	}
	queue, err := channel.QueueDeclare(name, !s.exclusive, false, s.exclusive, false, nil)
	if err == nil {
		err = channel.QueueBind(queue.Name, key, "amq.direct", false, nil)
	}
	if err == nil {
		err = channel.Qos(2*held, 0, false)
	}
	if err == nil && s.confirmed {
		err = channel.Confirm(false)
	}
	if err != nil {
		return nil, err
	}
	return channel.Consume(queue.Name, "", false, false, false, false, nil)
}
