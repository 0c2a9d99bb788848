package management

import (
	"fmt"
	"net"
	"net/http"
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

	// A broker of the same size takes the export, and takes it again.
	duplicate, exported := start(t, "--memory-limit", fmt.Sprint(limit)), b.do("GET definitions")
	for range 2 {
		duplicate.expect("POST definitions "+exported, 200, `"queues":10001,"bindings":20000`)
	}
	t.Logf("importing %d KiB, the peak was %d MiB", len(exported)>>10, duplicate.peakMemory()>>20)
	equal(t, duplicate.peakMemory() < limit, true)

	// Readers that stall take every slot for long lists. Pages, sums and small virtual hosts are served all the same.
	for i := range 4 {
		stalled := must(net.Dial("tcp", b.http))
		defer stalled.Close()
		request := must(http.NewRequest(http.MethodGet, "http://"+b.http+"/api/queues/detailed", nil))
		request.SetBasicAuth(fmt.Sprint("u", i/2), "p")
		check(request.Write(stalled))
		must(stalled.Read(make([]byte, 1)))
	}
	b.do("PUT vhosts/small", "GET queues/small", "GET overview", "GET queues?page=2")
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
