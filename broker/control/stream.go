package control

import (
	"cmp"
	"encoding/json"
	"slices"
)

// The calls for streams. Changing a position needs the right to read the stream, and is refused while a consumer of that name runs.
var (
	GetStream      = Call[StreamRequest, *Stream]{"stream.get"}
	SetPosition    = Call[PositionRequest, Position]{"position.set"}
	ForgetPosition = Call[PositionRequest, None]{"position.forget"}
)

// Stream describes a stream in offsets.
type Stream struct {
	// FirstOffset is that of the oldest message, and NextOffset the one that the next will get. They are equal if it is empty.
	FirstOffset int64 `json:"first_offset"`
	NextOffset  int64 `json:"next_offset"`
	// Copied is how far a migration has copied another broker's stream into it, as an offset of that one.
	Copied int64 `json:"copied,omitempty"`
	// Positions are in order of name.
	Positions []Position `json:"positions"`
}

// Last is the position with the most lag. It is zero if none has any.
func (s *Stream) Last() (last Position) {
	for _, p := range s.Positions {
		if p.Lag > last.Lag {
			last = p
		}
	}
	return last
}

// Position is how far the consumers with one name have acknowledged a stream.
type Position struct {
	Name string `json:"name"`
	// Offset is where the next consumer of that name starts, unless retention has passed it.
	Offset int64 `json:"offset"`
	// Lag counts the retained messages from there on.
	Lag int64 `json:"lag"`
	// Consumers counts the running ones, of which one is sent messages.
	Consumers int `json:"consumers"`
}

// Start is a place in a stream: an offset, first, last, next, an age such as 2h, or a time in RFC 3339.
type Start string

// UnmarshalJSON takes an offset as a number too.
func (s *Start) UnmarshalJSON(data []byte) error {
	var offset json.Number
	if json.Unmarshal(data, &offset) == nil {
		*s = Start(offset)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

// StreamRequest names a stream.
type StreamRequest struct {
	VHost string `json:"vhost"`
	Queue string `json:"queue"`
}

// PositionRequest names a position in a stream. Only SetPosition has To.
type PositionRequest struct {
	VHost string `json:"vhost"`
	Queue string `json:"queue"`
	Name  string `json:"name"`
	To    Start  `json:"to,omitempty"`
}

// MostBehind returns the stream with only that many positions: those with the most lag, still in order of name.
func (s Stream) MostBehind(count int) *Stream {
	if len(s.Positions) > count {
		s.Positions = slices.SortedStableFunc(slices.Values(s.Positions), func(a, b Position) int { return cmp.Compare(b.Lag, a.Lag) })[:count]
		slices.SortFunc(s.Positions, func(a, b Position) int { return cmp.Compare(a.Name, b.Name) })
	}
	return &s
}
