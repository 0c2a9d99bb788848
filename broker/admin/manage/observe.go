package manage

import (
	"context"

	"github.com/warren-mq/warren/broker/admin/graph"
	"github.com/warren-mq/warren/broker/admin/stats"
	"github.com/warren-mq/warren/broker/control"
)

// History returns the last minutes of a queue, an exchange, or all that the caller sees.
func (c *Caller) History(request control.HistoryRequest) (control.History, error) {
	var of stats.Subject
	err := c.require(management)
	switch vhost, exchange := request.VHost, control.ExchangeName(request.Exchange); {
	case request.Queue != "":
		of = stats.Queue(vhost, request.Queue)
		_, err = c.Queue(vhost, request.Queue)
	case request.Exchange != "":
		of = stats.Exchange(vhost, exchange)
		_, err = c.Exchange(vhost, exchange)
	case err == nil && !c.is(monitor):
		return control.History{Samples: c.sampler.UserHistory(c.login)}, nil
	}
	if err != nil {
		return control.History{}, err
	}
	return control.History{Samples: c.sampler.History(of)}, nil
}

// HistoryOf returns the last minutes of a queue that the caller has been given. With start, one that has none gets them from now on.
func (c *Caller) HistoryOf(q *Queue, start bool) []control.Sample {
	if start {
		return c.sampler.History(stats.Queue(q.VHost, q.Name))
	}
	return c.sampler.Recorded(stats.Queue(q.VHost, q.Name))
}

// Topology describes a virtual host, or a part of it.
func (c *Caller) Topology(request control.TopologyRequest) (control.Topology, error) {
	if err := c.maySee(request.VHost); err != nil {
		return control.Topology{}, err
	}
	end, err := c.BeginWalk(context.Background(), request.VHost)
	if err != nil {
		return control.Topology{}, err
	}
	defer end()
	return graph.Describe(c.broker, c.sampler.Rates(), request), nil
}

// TraceRoute says where a message would go.
func (c *Caller) TraceRoute(request control.RouteRequest) (control.Trace, error) {
	if err := c.maySee(request.VHost); err != nil {
		return control.Trace{}, err
	}
	return c.broker.Trace(request)
}
