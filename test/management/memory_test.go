package management

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/procfs"
)

func (b *broker) peakMemory() uint64 {
	return must(must(procfs.NewProc(b.process.PID())).NewStatus()).VmHWM
}

func TestManyExportsAndListsAtOnceStayWithinTheMemoryLimit(t *testing.T) {
	t.Parallel()
	const queues, limit = 10_000, 128 << 20
	b := start(t, "--memory-limit", fmt.Sprint(limit))
	channel := b.channel("/")
	for i := range queues {
		name := fmt.Sprintf("q%05d", i)
		must(channel.QueueDeclare(name, true, false, false, true, nil))
		for j := range 2 {
			check(channel.QueueBind(name, fmt.Sprint(name, j), "amq.direct", true, nil))
		}
	}
	must(channel.QueueDeclare("last", true, false, false, false, nil))

	var requests sync.WaitGroup
	for user := range 3 {
		b.do(fmt.Sprintf(`PUT users/u%d {"password": "p", "tags": "administrator"}`, user))
		for _, path := range []string{"definitions", "definitions/%2F", "definitions", "queues?sort=messages", "bindings?sort=routing_key"} {
			requests.Go(func() {
				answer := b.as(fmt.Sprint("u", user), "p").do("GET " + path)
				equal(t, strings.Count(answer, `:"q0`) >= queues && strings.Contains(answer, `"q09999"`), true)
			})
		}
	}
	requests.Wait()
	t.Logf("the peak was %d MiB", b.peakMemory()>>20)
	equal(t, b.peakMemory() < limit, true)
	equal(t, strings.Contains(b.log(), "blocked"), false)
}

func TestAFileOfVeryManyShortEntriesIsRefusedWithinTheMemoryLimit(t *testing.T) {
	t.Parallel()
	const limit = 128 << 20
	b := start(t, "--memory-limit", fmt.Sprint(limit))
	entries := "[" + strings.Repeat("{},", 400_000) + "{}]"
	b.expect(`POST definitions {"queues": `+entries+`, "bindings": `+entries+`, "exchanges": `+entries+"}", 400, "more than 65536 entries")
	b.expect(`POST definitions {"queues": [{"name": "q", "arguments": {"a": `+entries+"}}]}", 400, "queues[0]: is larger")
	equal(t, b.peakMemory() < limit, true)
}
