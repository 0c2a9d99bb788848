package manage

import (
	"errors"
	"testing"
	"time"

	"github.com/warren-mq/warren/test/heldlog"
)

func TestPingFailsOnAnIdleLogThatIsStuck(t *testing.T) {
	log := heldlog.New(t)
	if err := ping(log, nil); err != nil {
		t.Fatalf("a sound log: %v", err)
	}
	log.Hold(true)
	if err := ping(log, time.After(10*time.Millisecond)); !errors.Is(err, ErrLogStuck) {
		t.Errorf("a stuck log: %v", err)
	}
}
