package v1alpha1

// Retention is what a stream keeps. The oldest messages go once they pass either limit, read or not.
// +kubebuilder:validation:MinProperties=1
type Retention struct {
	// MaxAge is how long a message is kept, in whole seconds, such as 7d or 1h30m.
	// +kubebuilder:validation:XValidation:rule="self.matches('[1-9]') && !self.contains('ms')",message="must be whole seconds, and longer than zero"
	// +optional
	MaxAge Duration `json:"maxAge,omitempty"`

	// MaxBytes is the most that the messages may total, with their properties, such as 50Gi.
	// +optional
	MaxBytes ByteSize `json:"maxBytes,omitempty"`
}

// StreamStatus says what a stream holds, and how far its named consumers have read.
type StreamStatus struct {
	// FirstOffset is that of the oldest message.
	FirstOffset int64 `json:"firstOffset"`

	// NextOffset is the one that the next message will get.
	NextOffset int64 `json:"nextOffset"`

	// Lag is the greatest of any named consumer.
	// +optional
	Lag *int64 `json:"lag,omitempty"`

	// Positions are those of the 20 names with the most lag.
	// +listType=map
	// +listMapKey=name
	// +optional
	Positions []StreamPosition `json:"positions,omitempty"`
}

// StreamPosition is how far the consumers with one name have acknowledged a stream.
type StreamPosition struct {
	// Name is their x-stream-consumer-name.
	Name string `json:"name"`

	// Offset is where the next one starts.
	Offset int64 `json:"offset"`

	// Lag is how many retained messages there are from that offset on.
	Lag int64 `json:"lag"`

	// Consumers is how many are running. One of them is sent messages.
	Consumers int64 `json:"consumers"`
}
