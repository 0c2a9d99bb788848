package core

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/internal/chans"
)

func TestAFloodThatLogsNothingPaysForItsCPUOnlyWhileALightPublisherIsAbout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker, light, flood := new(Broker), new(Session), new(Session)
		debt := func(s *Session, took time.Duration) time.Duration {
			flood.pace.heavyAt = now()
			return (&Batch{broker: broker, session: s, appliedAt: now(), took: took}).cpuDebt()
		}
		onEveryCore := time.Duration(runtime.GOMAXPROCS(0)) * time.Millisecond
		expect := func(who string, got, want time.Duration) {
			t.Helper()
			if got != want {
				t.Errorf("%s owes %v, not %v", who, got, want)
			}
		}
		expect("a flood that is alone", debt(flood, onEveryCore), 0)
		expect("the light publisher", debt(light, 0), 0)
		expect("a flood beside it", debt(flood, onEveryCore), 6*time.Millisecond)
		expect("the next flood", debt(flood, onEveryCore), 12*time.Millisecond)
		expect("a flood that the machine stalled", debt(flood, time.Hour), maxDebt)
		expect("a message that was quick to commit", debt(flood, time.Microsecond), 0)
		time.Sleep(lightAfter * time.Millisecond)
		expect("a flood that is alone again", debt(flood, onEveryCore), 0)
	})
}

func TestRequeuesInBulkWaitForTheLogOnlyWhileALightPublisherIsAbout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.declare("q", "")
		waits := func(requeues int) bool {
			f.log.Hold(true)
			f.publish("", "q", persistent, "uncommitted")
			paced := make(chan struct{})
			go func() {
				(&Batch{broker: f.broker, appliedAt: now(), requeues: requeues}).paceRequeues()
				close(paced)
			}()
			synctest.Wait()
			waited := !chans.Closed(paced)
			f.log.Hold(false)
			<-paced
			return waited
		}
		if waits(heavyRequeues) {
			t.Error("they waited with nobody about")
		}
		f.broker.pacing.logging.note(f.Session, now())
		if waits(heavyRequeues - 1) {
			t.Error("a few requeues waited")
		}
		if !waits(heavyRequeues) {
			t.Error("they did not wait beside a light publisher")
		}
	})
}
