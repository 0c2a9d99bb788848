package topology

import (
	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
)

func streamStatus(stream *control.Stream) *v1alpha1.StreamStatus {
	if stream == nil {
		return nil
	}
	status := &v1alpha1.StreamStatus{FirstOffset: stream.FirstOffset, NextOffset: stream.NextOffset}
	for _, p := range stream.Positions {
		status.Positions = append(status.Positions, v1alpha1.StreamPosition{Name: p.Name, Offset: p.Offset, Lag: p.Lag, Consumers: int64(p.Consumers)})
		if status.Lag == nil || p.Lag > *status.Lag {
			status.Lag = new(p.Lag)
		}
	}
	return status
}
