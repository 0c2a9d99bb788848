//go:build rabbitmq

package migrate

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/testbroker"
)

// Each case moves one backlog of b.N persistent messages of 1 KiB, with ids. Give -benchtime as a count.
func BenchmarkBacklog(b *testing.B) {
	rabbit, other := startSource(b, "rabbitmq_shovel"), startSource(b)
	vhosts := 0
	fill := func(b *testing.B, fromWarren bool) *pair {
		b.StopTimer()
		defer b.StartTimer()
		vhosts++
		p := newPair(b, rabbit, "bench-"+strconv.Itoa(vhosts), map[string]amqp.Table{"jobs": nil})
		if fromWarren {
			p.migrate("", "--yes").want(0)
			p.from = p.to
		}
		jobs := p.publisher("jobs", true)
		jobs.padding = 1024
		jobs.backlog(b, b.N)
		return p
	}

	b.Run("RabbitMQ to a plain consumer", func(b *testing.B) {
		check(b, withChannel(fill(b, false).from, func(channel *amqp.Channel) error {
			check(b, channel.Qos(2000, 0, false))
			deliveries, err := channel.Consume("jobs", "", false, false, false, false, nil)
			for i := 1; i <= b.N && err == nil; i++ {
				if d := <-deliveries; i%500 == 0 || i == b.N {
					err = d.Ack(true)
				}
			}
			return err
		}))
		reportRate(b)
	})
	b.Run("RabbitMQ to Warren", func(b *testing.B) {
		p := fill(b, false)
		plugin := p.migrate("", "--yes")
		awaitArrival(b, p.to, plugin)
		plugin.want(0)
	})
	b.Run("Warren to Warren", func(b *testing.B) {
		p := fill(b, true)
		b.StopTimer()
		next := testbroker.StartProcess(b)
		b.StartTimer()
		plugin := p.migrate("", "--yes", "--from", p.warren.URL(), "--from-api", "http://"+p.warren.HTTP, "--uri", next.URL(), "--to-api", "http://"+next.HTTP)
		awaitArrival(b, next.URL()+p.vhost, plugin)
		plugin.want(0)
	})
	b.Run("RabbitMQ to RabbitMQ by its shovel", func(b *testing.B) {
		p := fill(b, false)
		request(b, http.MethodPut, other.HTTP, "vhosts/"+p.vhost, "{}")
		request(b, http.MethodPut, rabbit.HTTP, "parameters/shovel/"+p.vhost+"/jobs",
			`{"value": {"src-uri": "amqp:///`+p.vhost+`", "src-queue": "jobs", "dest-uri": "`+other.URL()+p.vhost+`", "dest-queue": "jobs"}}`)
		awaitArrival(b, other.URL()+p.vhost, nil)
	})
}

// awaitArrival stops the timer once the whole backlog is at the destination. It reports the rate, and the peak memory of any plugin.
func awaitArrival(b *testing.B, uri string, plugin *command) {
	for deadline := time.Now().Add(time.Hour); ; time.Sleep(100 * time.Millisecond) {
		if plugin != nil {
			reportMemory(b, plugin.Process.Pid)
		}
		ready, err := depth(uri, "jobs")
		if ready >= b.N {
			break
		}
		if time.Now().After(deadline) {
			b.Fatalf("%d of %d have arrived (%v)", ready, b.N, err)
		}
	}
	b.StopTimer()
	reportRate(b)
}

func reportRate(b *testing.B) { b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msg/s") }

// reportMemory asks while the process lives, since its rusage afterwards would include its parent's peak.
func reportMemory(b *testing.B, pid int) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return
	}
	if status, err := process.NewStatus(); err == nil && status.VmHWM > 0 {
		b.ReportMetric(float64(status.VmHWM)/(1<<20), "peak-MiB")
	}
}
