package backup

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"
)

// patience is how long nothing may move. It is longer than a member waits for a stalled client.
const patience = 3 * time.Minute

// A watchedLocation ends a context when no call to it has returned for a while. The
// libraries of object stores would wait for ever on one that accepts a connection and falls silent.
type watchedLocation struct {
	Location
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func watch(ctx context.Context, location Location) (context.Context, *watchedLocation) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(patience, func() {
		cancel(fmt.Errorf("nothing has moved for %v: %s, or the other end, does not answer", patience, location))
	})
	return ctx, &watchedLocation{location, ctx, cancel, timer}
}

func (w *watchedLocation) stop() {
	w.timer.Stop()
	w.cancel(nil)
}

func (w *watchedLocation) moved() { w.timer.Reset(patience) }

// explain replaces the error of a call that was cancelled with the reason for that.
func (w *watchedLocation) explain(err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(w.ctx), err)
}

func (w *watchedLocation) Create(ctx context.Context, key string) (io.WriteCloser, error) {
	object, err := w.Location.Create(ctx, key)
	return watchedWriter{object, w}, err
}

func (w *watchedLocation) Open(ctx context.Context, key string) (io.ReadCloser, error) {
	object, err := w.Location.Open(ctx, key)
	return watchedReader{object, w}, err
}

func (w *watchedLocation) List(ctx context.Context, folder string) ([]Object, error) {
	defer w.moved()
	return w.Location.List(ctx, folder)
}

func (w *watchedLocation) Delete(ctx context.Context, key string) error {
	defer w.moved()
	return w.Location.Delete(ctx, key)
}

type watchedWriter struct {
	io.WriteCloser
	location *watchedLocation
}

func (w watchedWriter) Write(data []byte) (int, error) {
	defer w.location.moved()
	return w.WriteCloser.Write(data)
}

type watchedReader struct {
	io.ReadCloser
	location *watchedLocation
}

func (r watchedReader) Read(buffer []byte) (int, error) {
	defer r.location.moved()
	return r.ReadCloser.Read(buffer)
}
