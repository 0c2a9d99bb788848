package journal

import (
	"testing"

	"github.com/warren-mq/warren/internal/chans"
)

func TestAGateRefusesAFeatureUntilItsLevelIsInForce(t *testing.T) {
	var gate LevelGate
	gate.ExplainLevel("it is held")
	reached := gate.LevelReached(Level2)
	const want = "x-max-age needs feature level 2, and the broker is at level 1 because it is held"
	if err := gate.RequireLevel(Level2, "x-max-age"); err == nil || err.Error() != want || chans.Closed(reached) {
		t.Fatalf("at level %d: %v", gate.Level(), err)
	}
	gate.RaiseLevel(Level2)
	gate.RaiseLevel(Level1)
	if err := gate.RequireLevel(Level2, "x-max-age"); err != nil || !chans.Closed(reached) || !chans.Closed(gate.LevelReached(Level2)) {
		t.Fatalf("at level %d: %v", gate.Level(), err)
	}
}
