package session

import (
	"slices"
	"strconv"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
)

// progress is how far a hosted session has got. Its record is part of the on-disk format: the number of the last
// request, and the results that the member is not known to have, as codec.results writes them.
type progress struct {
	key string
	// number is that of the request being applied.
	number uint64
	// results are in order. Those from reported on have not been sent.
	results  []Result
	reported int
	// logged says that there is a record.
	logged bool
	record []byte

	// inherited is the number up to which an earlier leader applied requests, and remembered what became of them.
	inherited  uint64
	remembered []Result
}

func progressKey(id uint64) string { return core.SessionPrefix + strconv.FormatUint(id, 36) }

func (p *progress) restore(record []byte) {
	if record == nil {
		return
	}
	c := reader(record)
	number(c, &p.inherited)
	c.results(&p.remembered)
	p.logged = true
}

// recall returns what an earlier leader made of the request with a number. Numbers must be asked for in order.
func (p *progress) recall(number uint64) Result {
	for len(p.remembered) > 0 && p.remembered[0].last < number {
		p.remembered = p.remembered[1:]
	}
	if len(p.remembered) > 0 && p.remembered[0].first <= number {
		return p.remembered[0]
	}
	return Result{}
}

// add notes the result of a number. Neighbouring publications that fared alike share one.
func (p *progress) add(number uint64, result Result) {
	if n := len(p.results); n > p.reported && (result.refused || result.unroutable) {
		if last := &p.results[n-1]; last.last+1 == number && last.refused == result.refused && last.unroutable == result.unroutable {
			last.last = number
			return
		}
	}
	result.first, result.last = number, number
	p.results = append(p.results, result)
}

// unreported returns the results for the next answer.
func (p *progress) unreported() []Result {
	if p.reported == len(p.results) {
		return nil
	}
	fresh := slices.Clone(p.results[p.reported:])
	p.reported = len(p.results)
	return fresh
}

// forget drops the results that the member has.
func (p *progress) forget(answered uint64) {
	n := 0
	for n < p.reported && p.results[n].last <= answered {
		n++
	}
	p.results, p.reported = slices.Delete(p.results, 0, n), p.reported-n
}

// write adds the record to an atomic unit of the log. The request being applied has a result too, unless that is nil.
func (p *progress) write(log *journal.Batch, current *Result) {
	if p.number <= p.inherited {
		return // the record in the log is further on
	}
	results := p.results
	if current != nil {
		current.first, current.last = p.number, p.number
		results = append(slices.Clip(results), *current)
	}
	c := codec{data: p.record[:0]}
	number(&c, &p.number)
	c.results(&results)
	p.record, p.logged = c.data, true
	log.Set(p.key, p.record)
}
