package journal

import (
	"fmt"
	"sync"
	"sync/atomic"
)

// Level is a feature level: the set of records, stored values and peer messages
// that a group may write. It only rises, and only when every member can read the
// new level, so a rollout that stops half way can be rolled back.
type Level uint32

// The feature levels. The numbers are part of the on-disk format.
const (
	// Level1 is what the first release reads and writes.
	Level1 Level = 1
	// Level2 adds all that the second release stores or sends.
	Level2 Level = 2
	// MaxLevel is the highest level that this build can read.
	MaxLevel = Level2
)

// Levels tells a leader which features it may use. It is safe for concurrent use.
type Levels interface {
	// Level is the committed feature level. It costs one atomic load.
	Level() Level
	// LevelReached returns a channel that is closed once that level is in force.
	LevelReached(Level) <-chan struct{}
	// RequireLevel returns a *LevelError unless that level is in force. The
	// feature is named as a user would know it, such as "x-max-age".
	RequireLevel(needed Level, feature string) error
}

// LevelError refuses a feature that waits for the feature level to rise.
type LevelError struct {
	Feature string
	Needed  Level
	InForce Level
	// Reason says why the level has not risen. It may be empty.
	Reason string
}

func (e *LevelError) Error() string {
	text := fmt.Sprintf("%s needs feature level %d, and the broker is at level %d", e.Feature, e.Needed, e.InForce)
	if e.Reason == "" {
		return text
	}
	return text + " because " + e.Reason
}

// LevelGate implements Levels for a Log. The zero value is at Level1.
type LevelGate struct {
	level atomic.Uint32

	mu      sync.Mutex
	reason  string
	reached map[Level]chan struct{}
}

// Level implements Levels.
func (g *LevelGate) Level() Level { return max(Level(g.level.Load()), Level1) }

// LevelReached implements Levels.
func (g *LevelGate) LevelReached(level Level) <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if reached, ok := g.reached[level]; ok {
		return reached
	}
	reached := make(chan struct{})
	if level <= g.Level() {
		close(reached)
		return reached
	}
	if g.reached == nil {
		g.reached = map[Level]chan struct{}{}
	}
	g.reached[level] = reached
	return reached
}

// RequireLevel implements Levels.
func (g *LevelGate) RequireLevel(needed Level, feature string) error {
	inForce := g.Level()
	if needed <= inForce {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return &LevelError{Feature: feature, Needed: needed, InForce: inForce, Reason: g.reason}
}

// RaiseLevel puts a committed level in force. A lower one is ignored.
func (g *LevelGate) RaiseLevel(level Level) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if level <= g.Level() {
		return
	}
	g.level.Store(uint32(level))
	for awaited, reached := range g.reached {
		if awaited <= level {
			close(reached)
			delete(g.reached, awaited)
		}
	}
}

// ExplainLevel sets the reason that RequireLevel gives for the level not having risen.
func (g *LevelGate) ExplainLevel(reason string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reason = reason
}
