package buffers

import "testing"

func TestABufferIsEmptyAndHasRoom(t *testing.T) {
	for size, want := range map[int]int{0: 512, 512: 512, 513: 1024, Largest: Largest, Largest + 1: Largest + 1} {
		if buffer := Take(size); len(buffer) != 0 || cap(buffer) != want {
			t.Errorf("for %d bytes it has length %d and capacity %d, not 0 and %d", size, len(buffer), cap(buffer), want)
		}
	}
}

func TestARecycledBufferIsLentOnlyForWhatItHolds(t *testing.T) {
	for _, capacity := range []int{0, 511, 3000, 4095, 2 * Largest} {
		Recycle(make([]byte, capacity))
	}
	for _, size := range []int{512, 2048, 3001, 4096} {
		if buffer := Take(size); len(buffer) != 0 || cap(buffer) < size {
			t.Errorf("for %d bytes it has length %d and capacity %d", size, len(buffer), cap(buffer))
		}
	}
}

func TestGrowKeepsTheBytesAndMovesThemOnlyIfItMust(t *testing.T) {
	buffer := append(Take(512), "kept"...)
	room := cap(buffer) - len(buffer)
	if same := Grow(buffer, room); &same[0] != &buffer[0] {
		t.Error("a buffer that had room was replaced")
	}
	if grown := Grow(buffer, room+1); string(grown) != "kept" || cap(grown)-len(grown) <= room {
		t.Errorf("it holds %q, with capacity %d", grown, cap(grown))
	}
}
