package testcluster

import (
	"strings"
	"testing"
)

func TestTheGroupWatchFindsBrokenPromisesAndNoOthers(t *testing.T) {
	first, second, third := messageID{0, 0}, messageID{0, groupsEach}, messageID{0, 2 * groupsEach}
	g := newGroupWatch()
	slow, quick := g.tick(), g.tick()
	expect := func(id messageID, consumer int, want string) {
		t.Helper()
		if _, got := g.see(id, consumer); !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%v gives %q, want %q", id, got, want)
		}
	}
	expect(first, quick, "")
	expect(first, quick, "")
	expect(messageID{0, 1}, quick, "")
	g.acknowledged[first] = true
	expect(second, quick, "")
	expect(first, slow, "")
	expect(first, quick, "back after its successor")
	expect(first, g.tick(), "back after its successor")
	expect(third, slow, "two of a group at once")
}
