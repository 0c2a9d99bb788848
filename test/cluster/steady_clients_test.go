//go:build clients

package cluster

import (
	"testing"

	"github.com/warren-mq/warren/test/steady"
)

func TestFaultsUnderStockClientsWithNoRecovery(t *testing.T) {
	strikeSteadyClients(t, *faultCount, amqp091, steady.Pika, steady.BuildJava(t))
}

func TestCheckerCatchesABrokerThat(t *testing.T) {
	for name, broken := range map[string]brokenBroker{
		"leaves transient messages behind": {
			change{"broker/node/broker.go", "broker.CopyAhead(ctx)", "_ = broker"},
			"hand over", []string{"lost", "skipped"},
		},
		"ends sessions with their leader": {
			change{"broker/session/resume.go", "a.kept = a.offered != nil &&", "a.kept = false &&"},
			"kill", []string{"cut off"},
		},
		"applies again what it had stored": {
			change{"broker/session/resume.go", "s.progress.restore(record)", "s.progress.restore(nil)"},
			"freeze", []string{"given twice", "unmarked repeat"},
		},
		"stores a transient message again": {
			change{"broker/session/resume.go", "s.lostUpTo = marks[s.id]", ""},
			"freeze", []string{"given twice"},
		},
		"takes deliveries from their holders": {
			change{"broker/session/resume.go", "h.broker.Reclaim()", ""},
			"kill", []string{"given twice"},
		},
		"drops exclusive queues": {
			change{"broker/session/resume.go", "h.broker.Start(continues)", "h.broker.Start(continues && false)"},
			"hand over", []string{"cut off"},
		},
	} {
		t.Run(name, broken.expectCaught)
	}
}
