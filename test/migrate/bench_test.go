//go:build rabbitmq

package migrate

import (
	"flag"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

var bodySize = flag.Int("body-size", 1024, "the bytes in each message of the benchmark")

// Each case moves one backlog of b.N persistent messages with ids, and is timed from the first
// arrival to the last. Give -benchtime as a count. Warren has the default memory of a pod.
func BenchmarkBacklog(b *testing.B) {
	const podMemory = "--memory-limit=512MiB"
	rabbit := startSource(b, "rabbitmq_shovel")
	vhosts := 0
	run := func(name string, move func(*testing.B, *pair)) {
		b.Run(name, func(b *testing.B) {
			if b.N == 1 {
				return // This is the trial that comes before each run.
			}
			vhosts++
			p := newPair(b, rabbit, "bench-"+strconv.Itoa(vhosts), map[string]amqp.Table{"jobs": nil}, podMemory)
			move(b, p)
			b.ReportMetric(0, "ns/op")
			request(b, http.MethodDelete, rabbit.HTTP, "vhosts/"+p.vhost, "") // It frees the disk for the next.
		})
	}

	run("RabbitMQ to a plain consumer", func(b *testing.B, p *pair) {
		fill(b, p)
		check(b, withChannel(p.from, func(channel *amqp.Channel) error {
			check(b, channel.Qos(2000, 0, false))
			deliveries, err := channel.Consume("jobs", "", false, false, false, false, nil)
			began := moment(b)
			for i := 1; i <= b.N && err == nil; i++ {
				if d := <-deliveries; i%500 == 0 || i == b.N {
					err = d.Ack(true)
				}
			}
			reportRate(b, b.N, began)
			return err
		}))
	})
	run("RabbitMQ to Warren", func(b *testing.B, p *pair) {
		fill(b, p)
		plugin := p.migrate("", "--yes")
		timeArrival(b, p.to, plugin.Process.Pid)
		plugin.want(0)
		reportMemory(b, "broker", p.warren.PID())
	})
	run("Warren to Warren", func(b *testing.B, p *pair) {
		p.migrate("", "--yes").want(0)
		p.from = p.to
		fill(b, p)
		next := testbroker.StartProcess(b, podMemory)
		plugin := p.migrate("", "--yes", "--from", p.warren.URL(), "--from-api", "http://"+p.warren.HTTP, "--uri", next.URL(), "--to-api", "http://"+next.HTTP)
		timeArrival(b, next.URL()+p.vhost, plugin.Process.Pid)
		plugin.want(0)
		reportMemory(b, "broker", next.PID())
	})
	run("RabbitMQ to RabbitMQ by its shovel", func(b *testing.B, p *pair) {
		other := startSource(b)
		fill(b, p)
		request(b, http.MethodPut, other.HTTP, "vhosts/"+p.vhost, "{}")
		request(b, http.MethodPut, rabbit.HTTP, "parameters/shovel/"+p.vhost+"/jobs",
			`{"value": {"src-uri": "amqp:///`+p.vhost+`", "src-queue": "jobs", "dest-uri": "`+other.URL()+p.vhost+`", "dest-queue": "jobs"}}`)
		timeArrival(b, other.URL()+p.vhost, 0)
	})
}

func fill(b *testing.B, p *pair) {
	jobs := p.publisher("jobs", true)
	jobs.padding = *bodySize
	jobs.backlog(b, b.N)
}

// timeArrival waits until the whole backlog is at the destination. It reports the rate, and the peak memory of any mover.
func timeArrival(b *testing.B, uri string, moverPID int) {
	var first int
	poll.Until(b, "the first message has arrived", func() bool {
		first, _ = depth(uri, "jobs") // The queue may not be there yet.
		return first > 0
	})
	began := moment(b)
	check(b, withChannel(uri, func(channel *amqp.Channel) error {
		for ; time.Since(began.time) < time.Hour; time.Sleep(50 * time.Millisecond) {
			reportMemory(b, "mover", moverPID)
			if queue, err := channel.QueueDeclarePassive("jobs", false, false, false, false, nil); err != nil || queue.Messages >= b.N {
				reportRate(b, queue.Messages-first, began)
				return err
			}
		}
		return os.ErrDeadlineExceeded
	}))
}

// An instant has the seconds for which the machine's processors had been idle by then.
type instant struct {
	time time.Time
	idle float64
}

func moment(b *testing.B) instant {
	system, err := procfs.NewDefaultFS()
	check(b, err)
	stat, err := system.Stat()
	check(b, err)
	return instant{time.Now(), stat.CPUTotal.Idle + stat.CPUTotal.Iowait}
}

// reportRate also says how busy the machine was, since the brokers and the mover share its processors.
func reportRate(b *testing.B, messages int, began instant) {
	ended := moment(b)
	seconds := ended.time.Sub(began.time).Seconds()
	rate := float64(messages) / seconds
	b.ReportMetric(100-100*(ended.idle-began.idle)/seconds/float64(runtime.NumCPU()), "%-cpu")
	b.ReportMetric(rate, "msg/s")
	b.ReportMetric(rate*float64(*bodySize)/1e6, "MB/s")
}

// reportMemory asks while the process lives, since its rusage afterwards would include its parent's peak.
func reportMemory(b *testing.B, name string, pid int) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return
	}
	if status, err := process.NewStatus(); err == nil && status.VmHWM > 0 {
		b.ReportMetric(float64(status.VmHWM)/(1<<20), name+"-peak-MiB")
	}
}
