package workers

import (
	"strings"
	"testing"
	"testing/synctest"
)

type counter struct {
	Job
	pool        *Pool[byte]
	name        string
	left        int
	begin       <-chan struct{}
	transcripts *[]string
}

func (c *counter) submit() { c.pool.Submit(c.name[0], &c.Job, c) }

func (c *counter) Step() {
	<-c.begin
	*c.transcripts = append(*c.transcripts, c.name)
	c.left--
	if c.left > 0 {
		c.submit()
		c.submit()
	}
}

func TestGroupsTakeTurnsAndSoDoTheirJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, begin := New[byte](1), make(chan struct{})
		var ran []string
		for _, name := range []string{"a1", "a2", "a3", "b1"} {
			(&counter{pool: pool, name: name, left: 3, begin: begin, transcripts: &ran}).submit()
			synctest.Wait()
		}
		close(begin)
		synctest.Wait()
		if got, want := strings.Join(ran, " "), "a1 a2 b1 a3 b1 a1 b1 a2 a3 a1 a2 a3"; got != want {
			t.Errorf("the order was %s, want %s", got, want)
		}
	})
}
