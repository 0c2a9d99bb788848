package control

// Stream describes a stream in offsets.
type Stream struct {
	// FirstOffset is that of the oldest message, and NextOffset the one that the next will get. They are equal if it is empty.
	FirstOffset int64 `json:"first_offset"`
	NextOffset  int64 `json:"next_offset"`
	// Positions are in order of name.
	Positions []Position `json:"positions"`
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
