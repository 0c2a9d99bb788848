package httpapi

import (
	"cmp"
	"iter"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/admin/stats"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
)

type exchangeJSON struct {
	Name       string     `json:"name"`
	VHost      string     `json:"vhost"`
	Type       string     `json:"type"`
	Durable    bool       `json:"durable"`
	AutoDelete bool       `json:"auto_delete"`
	Internal   bool       `json:"internal"`
	Arguments  wire.Table `json:"arguments"`
	origin
	Delayed       int64         `json:"messages_delayed,omitzero"`
	Waiting       int64         `json:"messages_dlx,omitzero"`
	WaitingReason string        `json:"messages_dlx_reason,omitempty"`
	Damaged       int64         `json:"messages_damaged,omitzero"`
	Stats         exchangeStats `json:"message_stats"`
}

type exchangeStats struct {
	In                int64   `json:"publish_in"`
	InDetails         details `json:"publish_in_details"`
	Out               int64   `json:"publish_out"`
	OutDetails        details `json:"publish_out_details"`
	Unroutable        int64   `json:"unroutable"`
	UnroutableDetails details `json:"unroutable_details"`
}

var exchangeListing = listing[manage.Exchange, *exchangeJSON]{
	name:  func(x *manage.Exchange) string { return x.Name },
	vhost: func(x *manage.Exchange) string { return x.VHost },
	find:  func(r *request, vhost, name string) (*manage.Exchange, error) { return r.caller.Exchange(vhost, name) },
	keys: map[string]func(*manage.Exchange) sortKey{
		"type":                                   byText(func(x *manage.Exchange) string { return x.Type }),
		"message_stats.unroutable":               byNumber(func(x *manage.Exchange) int64 { return x.Unroutable.Count }),
		"message_stats.unroutable_details.rate":  byNumber(func(x *manage.Exchange) float64 { return x.Rate[stats.Unroutable] }),
		"message_stats.publish_in_details.rate":  byNumber(func(x *manage.Exchange) float64 { return x.Rate[stats.In] }),
		"message_stats.publish_out_details.rate": byNumber(func(x *manage.Exchange) float64 { return x.Rate[stats.Out] }),
	},
	show: func(_ *request, x *manage.Exchange) *exchangeJSON {
		return &exchangeJSON{
			x.Name, x.VHost, x.Type, x.Durable, x.AutoDelete, x.Internal, x.Arguments, originOf(&x.Governance, x.ManagedBy),
			x.Delayed, x.Waiting, x.WaitingReason, x.Damaged, exchangeStats{
				x.In, perSecond(x.Rate[stats.In]), x.Out, perSecond(x.Rate[stats.Out]), x.Unroutable.Count, perSecond(x.Rate[stats.Unroutable]),
			},
		}
	},
}

func (r *request) exchange() string { return control.ExchangeName(r.name()) }

func (r *request) exchanges() (iter.Seq[*manage.Exchange], error) {
	return r.caller.Exchanges(r.vhost())
}

func (r *request) getExchange() (*exchangeJSON, error) {
	x, err := r.caller.Exchange(r.vhost(), r.exchange())
	if err != nil {
		return nil, err
	}
	shown := exchangeListing.show(r, x)
	shown.addSettings(&x.Governance)
	shown.addCallerView(r, cmp.Or(x.Name, "amq.default"), x.Arguments)
	return shown, nil
}

func (r *request) putExchange() (created bool, err error) {
	var x definitions.Exchange
	if err := r.decode(&x, smallBody); err != nil {
		return false, err
	}
	x.Name, x.Type = r.exchange(), cmp.Or(x.Type, routing.Direct)
	return r.caller.DeclareExchange(r.vhost(), x.Spec())
}

func (r *request) deleteExchange() error {
	return r.caller.DeleteExchange(r.vhost(), r.exchange(), r.flag("if-unused"))
}
