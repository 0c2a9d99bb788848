package declare

import (
	"maps"
	"slices"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/topology"
)

// setRetention sets the limits of a stream, if there are any. Its size has the entry that bounds a queue's too.
func (s *settings) setRetention(retention *v1alpha1.Retention) {
	if retention == nil {
		return
	}
	if retention.MaxAge != "" {
		milliseconds, err := retention.MaxAge.Milliseconds()
		age, ok := topology.FormatAge(milliseconds)
		if err != nil || !ok {
			s.fail("spec."+topology.MaxAge.Field, "%q must be whole seconds, and longer than zero", retention.MaxAge)
		}
		s.set(topology.MaxAge, age)
	}
	if retention.MaxBytes != "" {
		bytes, err := retention.MaxBytes.Bytes()
		if err != nil {
			s.fail("spec."+topology.RetainedBytesField, "%v", err)
		}
		s.setEntry(s.name(topology.MaxBytes), topology.RetainedBytesField, bytes)
	}
}

// checkStream fails on the first argument that only other types of queue have.
func (s *settings) checkStream() {
	for _, name := range slices.Sorted(maps.Keys(s.table)) {
		if topology.ByArgument(topology.Queues, name) != nil && topology.ByArgument(topology.Streams, name) == nil {
			s.fail(s.path(name), "a stream cannot have it")
		}
	}
}
