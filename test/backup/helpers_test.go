// Package backup_test takes and restores backups of real brokers.
package backup_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/node"
	"github.com/warren-mq/warren/test/testbroker"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func expectError(tb testing.TB, err error, texts ...string) {
	tb.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			tb.Fatalf("got the error %v, and want one that says %q", err, text)
		}
	}
}

// smallSegments makes a few messages span many files.
func smallSegments(c *node.Config) { c.SegmentSize = 64 << 10 }

func asGuest(e testbroker.Endpoints) backup.Broker {
	return backup.Broker{Members: []string{"http://" + e.HTTP}, Username: "guest", Password: "guest"}
}

func take(tb testing.TB, from backup.Broker, to backup.Location, options backup.Options) control.BackupResult {
	tb.Helper()
	result, err := backup.Take(tb.Context(), from, to, options)
	must(tb, err)
	if result.Warning != "" {
		tb.Fatal(result.Warning)
	}
	return result
}

// warrenRestore runs the real command.
func warrenRestore(tb testing.TB, from backup.Folder, name, dataDir string) error {
	out, err := exec.Command(testbroker.Program(tb), "restore", "--from", string(from), "--name", name, "--data-dir", dataDir).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// startRestored starts a new broker from a backup.
func startRestored(tb testing.TB, from backup.Folder, name string) *testbroker.Process {
	tb.Helper()
	p := testbroker.NewProcess(tb)
	must(tb, warrenRestore(tb, from, name, p.DataDir))
	p.Restart(tb)
	return p
}

func numbered(n, size int) amqp.Publishing {
	body := bytes.Repeat([]byte{byte(n)}, size)
	binary.BigEndian.PutUint32(body, uint32(n))
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body}
}

// publish returns once the broker has confirmed the messages with from <= number < to.
func publish(tb testing.TB, channel *amqp.Channel, queue string, from, to, size int) {
	tb.Helper()
	must(tb, channel.Confirm(false))
	_, err := channel.QueueDeclare(queue, true, false, false, false, nil)
	must(tb, err)
	var confirms []*amqp.DeferredConfirmation
	for n := from; n < to; n++ {
		confirm, err := channel.PublishWithDeferredConfirm("", queue, true, false, numbered(n, size))
		must(tb, err)
		confirms = append(confirms, confirm)
	}
	for _, confirm := range confirms {
		if !confirm.Wait() {
			tb.Fatal("a message was not confirmed")
		}
	}
}

func count(tb testing.TB, channel *amqp.Channel, queue string) int {
	tb.Helper()
	state, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	must(tb, err)
	return state.Messages
}

// drain takes the messages that are ready.
func drain(tb testing.TB, channel *amqp.Channel, queue string) (messages []amqp.Delivery) {
	tb.Helper()
	ready := count(tb, channel, queue)
	deliveries, err := channel.Consume(queue, "drain", true, false, false, false, nil)
	must(tb, err)
	for range ready {
		messages = append(messages, <-deliveries)
	}
	must(tb, channel.Cancel("drain", false))
	return messages
}

// expectExactly drains a queue, which must hold the messages with from <= number < to.
func expectExactly(tb testing.TB, channel *amqp.Channel, queue string, from, to int) {
	tb.Helper()
	messages := drain(tb, channel, queue)
	if len(messages) != to-from {
		tb.Fatalf("%s holds %d messages, want %d", queue, len(messages), to-from)
	}
	for i, m := range messages {
		if len(m.Body) < 4 || !bytes.Equal(m.Body, numbered(from+i, len(m.Body)).Body) {
			tb.Fatalf("the message at %d of %s is not number %d", i, queue, from+i)
		}
	}
}

// files lists the files below a folder, and their size in all.
func files(tb testing.TB, folder string) (paths []string, size int64) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "lock" {
			return nil
		}
		if info, err := entry.Info(); err == nil { // A running broker deletes files.
			paths, size = append(paths, path), size+info.Size()
		}
		return nil
	})
	return paths, size
}

func names(tb testing.TB, in backup.Location) (names []string) {
	tb.Helper()
	list, err := backup.List(tb.Context(), in)
	must(tb, err)
	for _, result := range list {
		names = append(names, result.Name)
	}
	return names
}

func copyOf(tb testing.TB, folder backup.Folder) backup.Folder {
	to := tb.TempDir()
	must(tb, os.CopyFS(to, os.DirFS(string(folder))))
	return backup.Folder(to)
}

// A pausingFolder stops a backup before it writes its first segment, until resume is called.
type pausingFolder struct {
	backup.Folder
	paused, resumed chan struct{}
	once            sync.Once
}

func (p *pausingFolder) Create(ctx context.Context, key string) (io.WriteCloser, error) {
	if strings.HasPrefix(filepath.Base(key), "0") {
		p.once.Do(func() {
			close(p.paused)
			select {
			case <-p.resumed:
			case <-ctx.Done():
			}
		})
	}
	return p.Folder.Create(ctx, key)
}

// takePaused starts a backup, and returns once it is under way. The result lets it go on, and waits for its end.
func takePaused(tb testing.TB, from backup.Broker, to backup.Folder) (resume func() (control.BackupResult, error)) {
	tb.Helper()
	folder := &pausingFolder{Folder: to, paused: make(chan struct{}), resumed: make(chan struct{})}
	var result control.BackupResult
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = backup.Take(tb.Context(), from, folder, backup.Options{})
	}()
	tb.Cleanup(func() { <-done })
	select {
	case <-folder.paused:
	case <-done:
		tb.Fatalf("the backup ended before its first segment: %v", err)
	}
	return func() (control.BackupResult, error) {
		close(folder.resumed)
		<-done
		return result, err
	}
}
