package store

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/crashfs"
)

var (
	seeds     = flag.Uint64("seeds", 30, "how many histories of crashes to try")
	firstSeed = flag.Uint64("first-seed", 0, "the first of them")
)

func TestNothingAcknowledgedIsLost(t *testing.T) {
	t.Parallel()
	seen := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		if err := simulate(seed, seen, nil); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
	t.Log(seen)
	if *seeds < 300 {
		return
	}
	for _, fault := range faults {
		for _, during := range []string{"append", "truncation", "checkpoint", "compaction", "receive", "install", "found", "recovery", ballastName, syncedName} {
			if event := string(fault) + " in " + during; seen[event] == 0 {
				t.Errorf("no history had a %s", event)
			}
		}
	}
}

func TestEverySyncIsNeeded(t *testing.T) {
	t.Parallel()
	for name, removed := range map[string]func(crashfs.Op, string) bool{
		"log": func(op crashfs.Op, name string) bool { return op == crashfs.Sync && strings.HasSuffix(name, logSuffix) },
		"survivors": func(op crashfs.Op, name string) bool {
			return op == crashfs.Sync && strings.HasSuffix(name, dataSuffix)
		},
		"checkpoint": func(op crashfs.Op, name string) bool { return op == crashfs.Sync && name == checkpointTemp },
		"folder":     func(op crashfs.Op, _ string) bool { return op == crashfs.SyncDir },
	} {
		var err error
		for seed := uint64(0); seed < 100 && err == nil; seed++ {
			err = simulate(seed, map[string]int{}, removed)
		}
		if err == nil {
			t.Errorf("nothing went wrong without the %s sync", name)
		}
		t.Logf("without the %s sync: %.150v", name, err)
	}
}

// roomy is the size of a volume that is not being squeezed.
const roomy = 1 << 30

type fault string

const (
	powerCut fault = "power cut"
	kill     fault = "kill"
	ioError  fault = "error"
)

var faults = []fault{powerCut, kill, ioError}

// A history is all that a node has promised to remember.
type history struct {
	id         Identity
	term, vote uint64
	entries    []*raftpb.Entry // from index 1. One of type EntryConfChange sets the voters to its index.
}

func (h history) last() uint64 { return uint64(len(h.entries)) }

// A simulation drives a store as Raft would, while its disk misbehaves.
type simulation struct {
	workload
	seen    map[string]int
	removed func(crashfs.Op, string) bool

	fs        *crashfs.FS
	store     *Store
	promised  history
	committed uint64
	possible  []history // what else the call in progress may leave
	activity  string

	fault     fault
	countdown int
	outcomes  []history // not nil once a kill or power cut has struck
	afterCut  *crashfs.FS
	injected  bool
	nestedErr error
}

func simulate(seed uint64, seen map[string]int, removed func(crashfs.Op, string) bool) error {
	s := &simulation{workload: workload{Rand: rand.New(rand.NewPCG(seed, 1))}, seen: seen, removed: removed, fs: crashfs.New()}
	s.outcomes = []history{{}}
	for range 6 {
		if err := s.restart(); err != nil {
			return err
		}
		s.arm(200)
		var err error
		for steps := 0; err == nil && s.outcomes == nil && steps < 500; steps++ {
			s.possible = nil
			err = errors.Join(s.step(), s.nestedErr, s.store.Err())
		}
		if s.outcomes == nil {
			if err != nil && !s.injected {
				return fmt.Errorf("in %s: %w", s.activity, err)
			}
			s.outcomes = append(slices.Clone(s.possible), s.promised)
		}
		_ = s.store.release()
	}
	return s.restart()
}

func (s *simulation) arm(within int) {
	s.fault, s.countdown, s.injected, s.nestedErr = faults[s.IntN(4)%3], 1+s.IntN(within), false, nil
	s.fs.SetHook(s.hook)
}

func (s *simulation) hook(op crashfs.Op, name string) error {
	if s.countdown < 0 && s.fault != ioError || s.removed != nil && s.removed(op, name) {
		return crashfs.Skip
	}
	during := s.activity
	if during == "maintenance" && name == checkpointTemp {
		during = "checkpoint"
	} else if during == "maintenance" && strings.HasSuffix(name, dataSuffix) {
		during = "compaction"
	}
	// Appends go on while maintenance run. Doing them from here makes the overlap repeatable.
	if during != s.activity && s.nestedErr == nil && s.IntN(4) == 0 && !s.ballastIsBusy() {
		s.nestedErr = s.append()
		if s.nestedErr == nil {
			s.nestedErr = s.commit()
		}
		s.activity = "maintenance"
		if s.countdown < 0 && s.fault != ioError {
			return crashfs.Skip
		}
	}
	s.countdown--
	if s.countdown != 0 {
		return nil
	}
	s.countdown--
	s.seen[string(s.fault)+" in "+during]++
	if name == ballastName || name == syncedName {
		s.seen[string(s.fault)+" in "+name]++
	}
	if s.fault == ioError {
		s.injected = true
		return []error{syscall.EIO, syscall.ENOSPC}[s.IntN(2)]
	}
	if s.activity != "recovery" {
		s.outcomes = append(slices.Clone(s.possible), s.promised)
	}
	if s.fault == powerCut {
		s.afterCut = s.fs.PowerCut(s.Rand)
	}
	return crashfs.Skip
}

// ballastIsBusy reports whether an append on a full volume would wait for the caller.
func (s *simulation) ballastIsBusy() bool {
	if !s.store.ballast.mu.TryLock() {
		return true
	}
	s.store.ballast.mu.Unlock()
	return false
}

// restart recovers, through further faults, and checks what comes back.
func (s *simulation) restart() error {
	s.activity = "recovery"
	for {
		if s.afterCut != nil {
			s.fs, s.afterCut = s.afterCut, nil
		}
		s.fs.SetCapacity(roomy)
		s.arm(8)
		if s.IntN(3) > 0 {
			s.countdown = math.MaxInt
		}
		store, err := open(s.fs, Options{SegmentSize: 8 << 10, CacheSize: testCache << s.IntN(8)})
		if s.countdown > 0 {
			s.store = store
			if err != nil {
				return err
			}
			break
		}
		if err == nil {
			_ = store.release()
		}
	}
	outcomes := s.outcomes
	s.outcomes = nil
	var err error
	for _, s.promised = range slices.Backward(outcomes) {
		err = s.compareLog()
		if err == nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("none of %d outcomes fits; the nearest: %w", len(outcomes), err)
	}
	hard, _, _ := s.store.InitialState()
	if hard.GetCommit() > s.promised.last() {
		return fmt.Errorf("commit %d is past the log", hard.GetCommit())
	}
	s.committed = min(max(s.committed, hard.GetCommit()), s.promised.last())
	if err := s.applyCommitted(s.store, s.promised, s.committed); err != nil {
		return err
	}
	return s.compareState()
}

func (s *simulation) compareLog() error {
	h := s.promised
	hard, _, _ := s.store.InitialState()
	first, _ := s.store.FirstIndex()
	last, _ := s.store.LastIndex()
	if s.store.Identity() != h.id || hard.GetTerm() != h.term || hard.GetVote() != h.vote || last != h.last() {
		return fmt.Errorf("%v with %v and %d entries, want %v with term %d, vote %d and %d", s.store.Identity(), hard, last, h.id, h.term, h.vote, h.last())
	}
	if term, err := s.store.Term(first - 1); first > 1 && term != h.entries[first-2].GetTerm() {
		return fmt.Errorf("the term before the log is %d (%w)", term, err)
	}
	entries, err := s.store.Entries(first, last+1, math.MaxUint64)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(entries, h.entries[first-1:], func(a, b *raftpb.Entry) bool {
		return entryPrefix(a) == entryPrefix(b) && bytes.Equal(a.GetData(), b.GetData())
	}) {
		return errors.New("the entries differ")
	}
	return nil
}

func (s *simulation) compareState() error {
	m, members, level := newModel(), Membership{}, journal.Level1
	for _, entry := range s.promised.entries[:s.store.Applied()] {
		if entry.GetType() == raftpb.EntryConfChange {
			members = voters(entry.GetIndex())
		} else if bytes.Equal(entry.GetData(), setLevel(journal.Level2)) {
			level = journal.Level2
		} else {
			m.apply(entry.GetData())
		}
	}
	if got := s.store.Membership(); !slices.Equal(got.Conf.GetVoters(), members.Conf.GetVoters()) || !bytes.Equal(got.Roster, members.Roster) {
		return fmt.Errorf("the membership is %v, want %v", got, members)
	}
	if s.store.Level() != level || s.store.active.File.Format < formatOf(level) {
		return fmt.Errorf("the level is %d and the format %d, want %d", s.store.Level(), s.store.active.File.Format, level)
	}
	return m.compare(s.store)
}

func (s *simulation) step() error {
	switch n := s.IntN(200); {
	case n < 100:
		return s.append()
	case n < 160:
		return s.commit()
	case n < 164:
		s.fs.SetCapacity([]int64{roomy, roomy, s.fs.Used() + s.Int64N(4<<10)}[s.IntN(3)])
	case n < 188:
		s.activity = "maintenance"
		if err := s.store.maintain(); !isFull(err) {
			return err
		}
	case n < 193:
		s.store.Retain(s.committed-s.Uint64N(s.committed+1)/4, s.Int64N(32<<10))
	case n < 196:
		return s.install()
	case n < 198:
		s.fs.SetCapacity(roomy) // Here a full volume is final.
		return s.found()
	case s.IntN(8) == 0:
		id := Identity{"joined", s.Uint64()}
		return s.call("reset", func() error { return s.store.Reset(id) }, history{id: id})
	}
	return nil
}

// call runs something that leaves the last of the outcomes, or any if it is cut short.
func (s *simulation) call(activity string, run func() error, outcomes ...history) error {
	s.activity, s.possible = activity, outcomes
	err := run()
	if err == nil && s.outcomes == nil {
		s.promised = outcomes[len(outcomes)-1]
		s.committed = min(max(s.committed, s.store.Applied()), s.promised.last())
	} else if !errors.Is(err, ErrFull) {
		return err
	}
	s.possible = nil
	return nil
}

func (s *simulation) nextEntry(h history) *raftpb.Entry {
	if s.IntN(30) == 0 {
		return confChange(h.last()+1, h.term)
	}
	if s.IntN(100) == 0 {
		return newEntry(h.last()+1, h.term, setLevel(journal.Level2))
	}
	return newEntry(h.last()+1, h.term, s.batch())
}

func confChange(index, term uint64) *raftpb.Entry {
	entry := newEntry(index, term, []byte("\xff not records"))
	entry.Type = new(raftpb.EntryConfChange)
	return entry
}

func (s *simulation) append() error {
	h, activity := s.promised, "append"
	if h.term == 0 || s.IntN(8) == 0 {
		h.term, h.vote = h.term+1, s.Uint64N(3)
	}
	outcomes, count := []history{h}, s.IntN(4)
	if h.term > s.promised.term && count > 0 && h.last() > s.committed {
		h.entries, activity = h.entries[:s.committed+s.Uint64N(h.last()-s.committed)], "truncation"
	}
	kept := h.last()
	for range count {
		h.entries = append(slices.Clip(h.entries), s.nextEntry(h))
		outcomes = append(outcomes, h)
	}
	hard := &raftpb.HardState{Term: &h.term, Vote: &h.vote, Commit: new(s.committed)}
	return s.call(activity, func() error { return s.store.Append(hard, h.entries[kept:]) }, outcomes...)
}

func (s *simulation) commit() error {
	if s.outcomes != nil {
		return nil
	}
	s.committed += s.Uint64N(s.promised.last() - s.committed + 1)
	return s.applyCommitted(s.store, s.promised, s.committed)
}

func (s *simulation) applyCommitted(store *Store, h history, committed uint64) (err error) {
	if store.Applied() > committed {
		return fmt.Errorf("%d entries are applied, but only %d committed", store.Applied(), committed)
	}
	for _, entry := range h.entries[store.Applied():committed] {
		if entry.GetType() == raftpb.EntryConfChange {
			err = errors.Join(err, store.ApplyMembership(entry.GetIndex(), voters(entry.GetIndex())))
		} else {
			err = errors.Join(err, store.Apply(entry))
		}
	}
	return err
}

func (s *simulation) found() error {
	h := s.promised
	h.id, h.term, h.vote = Identity{"founded", s.Uint64()}, h.term+1, 0
	h.entries = append(slices.Clip(h.entries), confChange(h.last()+1, h.term))
	return s.call("found", func() error { return s.store.Found(h.id, voters(h.last())) }, h)
}

// install takes a snapshot from a leader that is ahead, and is still at work while it sends.
func (s *simulation) install() error {
	h := s.promised
	h.term, h.vote, h.entries = h.term+1, 0, slices.Clip(h.entries[:s.committed])
	for range 1 + s.IntN(5) {
		h.entries = append(h.entries, s.nextEntry(h))
	}
	leader, err := open(crashfs.New(), Options{SegmentSize: 16 << 10, CacheSize: testCache})
	if err != nil {
		return err
	}
	ahead := h
	ahead.entries = append(slices.Clip(h.entries), s.nextEntry(h))
	for entries := range slices.Chunk(ahead.entries, 8) {
		err = errors.Join(err, leader.Append(nil, entries))
	}
	if err := errors.Join(err, s.applyCommitted(leader, ahead, h.last())); err != nil {
		return err
	}
	out, err := leader.OpenSnapshot()
	if err != nil {
		return err
	}
	defer out.Close()
	var stream bytes.Buffer
	if err := errors.Join(s.applyCommitted(leader, ahead, ahead.last()), leader.maintain(), out.Send(&stream)); err != nil {
		return err
	}

	s.activity = "receive"
	in, err := s.store.ReceiveSnapshot(&stream)
	if errors.Is(err, ErrFull) {
		return nil
	}
	if err != nil || s.outcomes != nil {
		return err
	}
	defer in.Discard()
	hard := &raftpb.HardState{Term: &h.term, Commit: new(h.last())}
	return s.call("install", func() error { return s.store.Install(in, hard) }, h)
}
