package budget

import (
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

const (
	memoryLimit = 1 << 30
	reserve     = 200 << 20
)

func start(t *testing.T) (b *Budget, free *atomic.Int64) {
	free = new(atomic.Int64)
	free.Store(10 * reserve)
	b = New(Config{MemoryLimit: memoryLimit, Logger: slog.New(slog.DiscardHandler), Disk: func() (int64, int64) { return free.Load(), reserve }})
	go b.Run(t.Context().Done())
	return b, free
}

func expectBlocked(t *testing.T, b *Budget, accounts []*Account, want ...string) {
	t.Helper()
	<-b.Review()
	var got []string
	for _, a := range accounts {
		if a.Alarm() != nil {
			got = append(got, a.name)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%q are blocked, want %q", got, want)
	}
}

func TestTheHeaviestOnDiskIsBlockedFirstAndAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, free := start(t)
		accounts := []*Account{b.Open("heavy"), b.Open("half"), b.Open("empty")}
		accounts[0].Store(1, Size{}, Size{8 << 30, 8 << 30})
		// A fanout is stored once, however many queues count it.
		for queue := range uint64(64) {
			accounts[1].Store(2+queue, Size{}, Size{4 << 30 / 64, 4 << 30})
		}
		for _, step := range []struct {
			free int64
			want []string
		}{
			{reserve * 3 / 2, nil},
			{reserve*3/2 - 1, []string{"heavy"}},
			{reserve * 6 / 5, []string{"heavy", "half"}},
			{reserve, []string{"heavy", "half"}},
			{reserve / 2, []string{"heavy", "half", "empty"}},
			{reserve * 2, nil},
		} {
			free.Store(step.free)
			expectBlocked(t, b, accounts, step.want...)
		}
	})
}

func TestAShortageThatNoAccountCausedBlocksAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, free := start(t)
		accounts := []*Account{b.Open("small"), b.Open("empty")}
		accounts[0].Store(1, Size{}, Size{1 << 20, 1 << 20})
		free.Store(reserve)
		expectBlocked(t, b, accounts, "small", "empty")
	})
}

func TestAFullHeapBlocksBystandersLast(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		inUse, heaviest, holds int64
		want                   bool
	}{{70, 40, 40, false}, {75, 40, 40, true}, {75, 40, 1, false}, {75, 1, 0, true}, {86, 40, 0, true}} {
		if got := (heapState{c.inUse * mib, 100 * mib, c.heaviest * mib}).blocks(c.holds * mib); got != c.want {
			t.Errorf("%+v: blocked is %v", c, got)
		}
	}
}

func TestEachAccountLeavesMemoryForTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := start(t)
		accounts := []*Account{b.Open("first"), b.Open("second"), b.Open("bystander")}
		for _, a := range accounts[:2] {
			for a.Room(State) > 0 {
				a.Charge(State, 1<<16)
			}
		}
		expectBlocked(t, b, accounts, "first", "second")
		if room := accounts[2].Room(State); room < 1<<20 || b.Used(State) > b.Capacity(State) {
			t.Fatalf("%d bytes are used, and the bystander has room for %d", b.Used(State), room)
		}
		accounts[0].Charge(State, -accounts[0].Holds(State))
		expectBlocked(t, b, accounts)
	})
}

func TestAGroupSharesAQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := start(t)
		group, accounts := b.Open("group"), []*Account{b.Open("a"), b.Open("b"), b.Open("outsider")}
		group.SetQuota(100)
		accounts[0].SetGroup(group)
		accounts[1].SetGroup(group)
		accounts[0].AddStorage(60)
		expectBlocked(t, b, accounts)
		if accounts[1].Spend(39, 39) || !accounts[1].Spend(1, 1) {
			t.Fatal("a writer is not stopped exactly where the quota ends")
		}
		accounts[1].AddStorage(40)
		expectBlocked(t, b, accounts, "a", "b")
		if b.Alarm() != nil || accounts[0].Overdrawn() {
			t.Fatal("reaching a quota raised the broker's alarm, or stopped dead letters")
		}
	})
}

func TestAReviewDoesNotForgetWhatIsOnItsWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := start(t)
		a := b.Open("a")
		a.SetQuota(100)
		<-b.Review()
		a.Spend(60, 60)
		<-b.Review()
		if !a.Spend(40, 40) {
			t.Error("the same room was granted twice")
		}
	})
}

func TestAnAlarmLastsUntilTheNextLeaderEndsIt(t *testing.T) {
	clients := New(Config{MemoryLimit: memoryLimit})
	a := clients.Open("a")
	a.SetAlarm([]string{LowOnDisk})
	clients.Unpair()
	alarm := a.Alarm()
	if !alarm.Has(LowOnDisk) {
		t.Fatal("it ended with the leader")
	}
	a.Pair(New(Config{MemoryLimit: memoryLimit}).Open("a"))
	<-alarm.Over
	if a.Alarm() != nil {
		t.Error("it outlasted a leader that has none")
	}
}

func TestWaitersAreServedInTurnAsRoomAppears(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _ := start(t)
		a := b.Open("a")
		all := a.Room(Sending)
		a.Charge(Sending, all)
		var served atomic.Int64
		for n := range int64(3) {
			a.Notify(Sending, all/2, func() {
				a.Charge(Sending, all/2)
				served.CompareAndSwap(n, n+1)
			})
		}
		for _, want := range []int64{0, 1, 2, 3} {
			synctest.Wait()
			if served.Load() != want {
				t.Fatalf("%d have been served, want %d", served.Load(), want)
			}
			a.Charge(Sending, -all/2-1)
		}
	})
}
