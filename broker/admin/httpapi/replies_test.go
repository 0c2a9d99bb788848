package httpapi

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// slowClient takes that long over each write.
type slowClient struct {
	*httptest.ResponseRecorder
	pause    time.Duration
	deadline time.Time
}

func (c *slowClient) SetWriteDeadline(deadline time.Time) error {
	c.deadline = deadline
	return nil
}

func (c *slowClient) Write(p []byte) (int, error) {
	time.Sleep(c.pause)
	if time.Now().After(c.deadline) {
		return 0, os.ErrDeadlineExceeded
	}
	return len(p), nil
}

func TestOnlyTheClientsOwnSlownessCutsAnAnswerShort(t *testing.T) {
	isCut := func(broker, client time.Duration) (cut bool) {
		defer func() { cut = recover() != nil }()
		reply{http.StatusOK, func(w io.Writer) (err error) {
			for i := 0; i < 4 && err == nil; i++ {
				time.Sleep(broker)
				_, err = w.Write([]byte("part"))
			}
			return err
		}}.send(&slowClient{ResponseRecorder: httptest.NewRecorder(), pause: client})
		return false
	}
	synctest.Test(t, func(t *testing.T) {
		if isCut(transferTimeout/2, 0) {
			t.Error("the broker's time counted against the client")
		}
		if !isCut(0, transferTimeout/2) {
			t.Error("a slow client had more than its time")
		}
	})
}
