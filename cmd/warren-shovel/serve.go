package main

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/warren-mq/warren/shovel"
)

type shovels []*shovel.Shovel

func (all shovels) statuses() []shovel.Status {
	statuses := make([]shovel.Status, len(all))
	for i, s := range all {
		statuses[i] = s.Status()
	}
	return statuses
}

// serve answers until ctx ends.
func (all shovels) serve(ctx context.Context, listener net.Listener, token string) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.Handle("GET /metrics", promhttp.HandlerFor(all.metrics(), promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, r *http.Request) {
		if token != "" && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) == 0 {
			http.Error(w, "this needs the status token", http.StatusUnauthorized)
			return
		}
		_ = json.NewEncoder(w).Encode(all.statuses()) // The caller has gone.
	})
	const patience = 10 * time.Second
	server := &http.Server{Handler: mux, ReadTimeout: patience, WriteTimeout: patience, MaxHeaderBytes: 16 << 10}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// metrics name no queue, since anybody in the cluster can read them.
func (all shovels) metrics() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "warren_shovel_messages_moved_total", Help: "Messages that the destination has confirmed."},
			func() float64 { return float64(shovel.Sum(all.statuses()).Moved) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "warren_shovel_messages_left", Help: "Messages that wait at the source."},
			func() float64 { return float64(shovel.Sum(all.statuses()).Left) }),
	)
	for _, state := range shovel.States {
		options := prometheus.GaugeOpts{Name: "warren_shovel_queues", Help: "Source queues in each state.", ConstLabels: prometheus.Labels{"state": string(state)}}
		registry.MustRegister(prometheus.NewGaugeFunc(options, func() (count float64) {
			for _, status := range all.statuses() {
				if status.State == state {
					count++
				}
			}
			return count
		}))
	}
	return registry
}
