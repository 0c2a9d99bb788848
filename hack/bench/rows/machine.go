package rows

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warren-mq/warren/hack/bench/load"
	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/target"
)

func machine() Group {
	return Group{"machine", "The machine's own limits", []Row{
		limit("sync", "`write` and `fdatasync` of 4 KiB, median", Microseconds, func(d time.Duration) (float64, error) {
			times, err := syncedWrites(d, 4<<10)
			return median(times), err
		}),
		limit("disk", "`write` and `fdatasync` in batches of 4 MiB", MBPerSecond, func(d time.Duration) (float64, error) {
			times, err := syncedWrites(d, 4<<20)
			return bandwidth(times, 4<<20), err
		}),
		limit("relay", "a Go relay between two loopback sockets", MBPerSecond, relayBandwidth),
		limit("relay-latency", "1 KiB through that relay, median", Microseconds, relayLatency),
	}}
}

func limit(name, title string, unit Unit, measure func(time.Duration) (float64, error)) Row {
	row := single(Figure{Name: name, Title: title, Unit: unit}, func(_ context.Context, t *Trial) error {
		return t.repeat(func() (results.Reading, error) {
			value, err := measure(min(time.Second, t.Duration/4))
			return results.Reading{Value: value}, err
		})
	})
	row.Only = target.Machine
	return row
}

// timeEach repeats do for about d, and at least once.
func timeEach(d time.Duration, do func() error) ([]time.Duration, error) {
	var times []time.Duration
	for start := time.Now(); len(times) == 0 || time.Since(start) < d; {
		began := time.Now()
		if err := do(); err != nil {
			return nil, err
		}
		times = append(times, time.Since(began))
	}
	return times, nil
}

func median(times []time.Duration) float64 {
	if len(times) == 0 {
		return 0
	}
	return microseconds(load.Quantile(times, 0.5))
}

func bandwidth(times []time.Duration, size int) float64 {
	var total time.Duration
	for _, d := range times {
		total += d
	}
	return float64(len(times)*size) / microseconds(total)
}

// syncedWrites appends to a preallocated file, on the disk that the brokers use.
func syncedWrites(d time.Duration, size int) ([]time.Duration, error) {
	file, err := os.CreateTemp("", "bench-disk-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := unix.Fallocate(int(file.Fd()), 0, 0, 1<<30); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	rand.Read(data)
	return timeEach(d, func() error {
		_, err := file.Write(data)
		return cmp.Or(err, unix.Fdatasync(int(file.Fd())))
	})
}

const relayBuffer = 256 << 10

// newRelay returns two sockets, between which a goroutine copies as a broker must: through its own memory.
func newRelay() (in, out net.Conn, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	var near, far [2]net.Conn
	for i := range near {
		if near[i], err = net.Dial("tcp", listener.Addr().String()); err != nil {
			return nil, nil, err
		}
		if far[i], err = listener.Accept(); err != nil {
			return nil, nil, err
		}
	}
	go func() {
		defer far[0].Close()
		defer far[1].Close()
		pump(far[1], far[0])
	}()
	return near[0], near[1], nil
}

// pump copies until either side closes. The wrappers keep io from splicing in the kernel.
func pump(to io.Writer, from io.Reader) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, relayBuffer))
}

func relayBandwidth(d time.Duration) (float64, error) {
	in, out, err := newRelay()
	if err != nil {
		return 0, err
	}
	defer in.Close()
	defer out.Close()
	go pump(io.Discard, out)
	data := make([]byte, relayBuffer)
	times, err := timeEach(d, func() error {
		_, err := in.Write(data)
		return err
	})
	return bandwidth(times, relayBuffer), err
}

func relayLatency(d time.Duration) (float64, error) {
	in, out, err := newRelay()
	if err != nil {
		return 0, err
	}
	defer in.Close()
	defer out.Close()
	data := make([]byte, 1024)
	times, err := timeEach(d, func() error {
		if _, err := in.Write(data); err != nil {
			return err
		}
		_, err := io.ReadFull(out, data)
		return err
	})
	return median(times), err
}
