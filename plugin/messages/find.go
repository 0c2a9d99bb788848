package messages

import (
	"cmp"
	"context"
	"slices"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
)

// Search is a search as far as it has come. Its cursor is empty if it reached the end of the queue.
type Search struct{ control.Found }

// Complete reports whether every ready message was looked at.
func (s *Search) Complete() bool { return s.Cursor == "" }

// Find searches a queue until it has request.Count messages or, with a Count of 0, counts the matches in all of it.
// Even with an error it returns what it has found.
func Find(ctx context.Context, c *client.Client, request control.FindRequest, progress func(done, total int64)) (Search, error) {
	all, wanted := Search{control.Found{Messages: []control.Message{}}}, request.Count
	for first := true; ; first = false {
		step, err := client.Do(ctx, c, control.Find, request)
		if err != nil {
			return all, err
		}
		if first {
			all.Ready, all.Unacked, all.Delayed, all.Waiting = step.Ready, step.Unacked, step.Delayed, step.Waiting
		}
		all.add(step)
		request.Cursor, request.Count = step.Cursor, request.Count-len(step.Messages)
		if all.Complete() || wanted > 0 && request.Count == 0 {
			if !first && all.Complete() {
				progress(all.Scanned, all.Scanned)
			}
			return all, nil
		}
		progress(all.Scanned, max(all.Ready, all.Scanned+1))
	}
}

func (s *Search) add(step control.Found) {
	s.Messages, s.Cursor = append(s.Messages, step.Messages...), step.Cursor
	s.Scanned += step.Scanned
	s.Matched += step.Matched
	for _, deaths := range step.Deaths {
		at, known := slices.BinarySearchFunc(s.Deaths, deaths, func(a, b control.Deaths) int {
			return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Reason, b.Reason))
		})
		if known {
			s.Deaths[at].Count += deaths.Count
		} else {
			s.Deaths = slices.Insert(s.Deaths, at, deaths)
		}
	}
}

// InSteps gives act the refs of messages, as many at a time as one call may name. It returns how many act has dealt with.
func InSteps(chosen []control.Message, act func(refs []string) error) (done int64, err error) {
	for len(chosen) > 0 {
		var refs []string
		// Properties count too, and their size is not told.
		const usualProperties = 4 << 10
		for size := 0; len(chosen) > 0 && len(refs) < control.MaxRefs; chosen = chosen[1:] {
			size += chosen[0].Size + usualProperties
			if size > control.MaxRefBytes/2 && len(refs) > 0 {
				break
			}
			refs = append(refs, chosen[0].Ref)
		}
		if err := act(refs); err != nil {
			return done, err
		}
		done += int64(len(refs))
	}
	return done, nil
}
