// Package backup stores backups of a broker, prunes them and restores them. It owns their
// format, which manifest.go and docs/backup.md describe. It knows object stores only as a
// Location, so that the broker can restore from a folder without their large libraries.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// Location is a place for backups: a folder, or a prefix in a bucket. Keys are paths with slashes.
type Location interface {
	// String names it in messages, with no secret.
	fmt.Stringer
	// Create starts an object. It appears, whole and durable, when it is closed, unless the context has ended by then.
	Create(ctx context.Context, key string) (io.WriteCloser, error)
	// Open returns an error that wraps fs.ErrNotExist if there is no such object.
	Open(ctx context.Context, key string) (io.ReadCloser, error)
	// List returns the objects below a folder, which is "" or ends in a slash.
	List(ctx context.Context, folder string) ([]Object, error)
	// Delete succeeds if there is no such object.
	Delete(ctx context.Context, key string) error
}

// Object is one entry of a Location.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time
}

// ErrRefused is matched by the errors that trying again will not mend.
var ErrRefused = errors.New("refused")

type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func (r refusal) Is(target error) bool { return target == ErrRefused }
func (r refusal) Unwrap() error        { return r.error }

// put stores a small object.
func put(ctx context.Context, to Location, key string, data []byte) error {
	ctx, discard := context.WithCancel(ctx)
	defer discard()
	w, err := to.Create(ctx, key)
	if err != nil {
		return err
	}
	if _, err := w.Write(data); err != nil {
		discard()
		_ = w.Close() // It can only say that it was discarded.
		return err
	}
	return w.Close()
}
