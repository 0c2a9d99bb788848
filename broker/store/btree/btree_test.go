package btree

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/warren-mq/warren/broker/store/crashfs"
	"github.com/warren-mq/warren/broker/store/disk"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func compare(v *version, want map[string]string, from string) error {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(key string) bool { return key < from })
	var floor string
	for key := range want {
		if key <= from {
			floor = max(floor, key)
		}
	}
	if got, _, err := v.Floor([]byte(from)); string(got) != floor {
		return fmt.Errorf("the floor of %q is %.8q, want %.8q (%w)", from, got, floor, err)
	}
	var got []string
	err := v.Ascend([]byte(from), func(key, value []byte) bool {
		got = append(got, string(key))
		return want[string(key)] == string(value)
	})
	if err == nil && (!slices.Equal(got, keys) || v.Len() != int64(len(want))) {
		err = fmt.Errorf("%d keys of %d were visited, want %d of %d", len(got), v.Len(), len(keys), len(want))
	}
	return err
}

// Snapshots are read while the tree changes, on a volume that is full at times.
func TestTreeAgreesWithAMap(t *testing.T) {
	for seed := range uint64(6) {
		random, dir := rand.New(rand.NewPCG(seed, 1)), crashfs.New()
		pager := NewPager(dir.Temp, 0)
		tree, want := pager.NewTree(), map[string]string{}
		padding := strings.Repeat("k", []int{0, 200, 2000}[seed%3]) // Long keys make a tall tree.
		var readers sync.WaitGroup
		for round := range 12 {
			dir.SetCapacity([]int64{1 << 30, 1 << 30, 0}[random.IntN(3)])
			for range 1000 {
				key := fmt.Sprint(random.IntN(1500), padding)
				value, present := want[key]
				got, found, err := tree.Get([]byte(key), nil)
				if err != nil || found != present || string(got) != value {
					t.Fatalf("seed %d: Get gave %d bytes and %v (%v)", seed, len(got), found, err)
				}
				if random.IntN(4) < 1+2*(round/3%2) {
					found, err = tree.Delete([]byte(key))
					if err != nil || found != present {
						t.Fatalf("seed %d: Delete gave %v (%v)", seed, found, err)
					}
					delete(want, key)
					continue
				}
				want[key] = strings.Repeat(string(rune('a'+round)), random.IntN(1+(MaxEntry-len(key))>>random.IntN(6)))
				check(t, tree.Put([]byte(key), []byte(want[key])))
			}
			check(t, compare(&tree.version, want, fmt.Sprint(random.IntN(100))))
			snapshot, frozen := tree.Snapshot(), maps.Clone(want)
			readers.Go(func() {
				defer snapshot.Close()
				if err := compare(&snapshot.version, frozen, ""); err != nil {
					t.Errorf("seed %d: a snapshot: %v", seed, err)
				}
			})
			if round == 7 {
				check(t, tree.Drop())
				clear(want)
			}
		}
		readers.Wait()
		check(t, tree.Ascend(nil, func(key, _ []byte) bool {
			found, _ := tree.Delete(key)
			return found
		}))
		if cached, total := pager.Usage(); cached+total+dir.Used() != 0 {
			t.Fatalf("seed %d: an empty tree has %d bytes cached of %d, and %d on disk", seed, cached, total, dir.Used())
		}
	}
}

func number(n int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

func filled(t *testing.T, create func() (disk.TempFile, error)) *Tree {
	tree := NewPager(create, 0).NewTree()
	for i := range 5000 {
		check(t, tree.Put(number(i), make([]byte, 200)))
	}
	return tree
}

func TestMemoryIsBoundedOnceTheVolumeHasRoom(t *testing.T) {
	dir := crashfs.New()
	dir.SetCapacity(0)
	tree := filled(t, dir.Temp)
	dir.SetCapacity(1 << 30)
	for i := range 5000 {
		check(t, tree.Put(number(5000+i), make([]byte, 200)))
	}
	if cached, total := tree.pager.Usage(); cached > minCachePages*PageSize || total > 10_000*230 {
		t.Fatalf("%d bytes are cached, of %d", cached, total)
	}
	snapshot := tree.Snapshot()
	tree.pager.Close()
	if _, found, err := snapshot.Get(number(1), nil); !found {
		t.Fatalf("a snapshot that outlives its pager gave %v", err)
	}
	snapshot.Close()
	if dir.Used() != 0 {
		t.Fatalf("%d bytes are left", dir.Used())
	}
}

// hookedFile lets a test see each read.
type hookedFile struct {
	disk.TempFile
	afterRead func([]byte)
}

func (f *hookedFile) ReadAt(buffer []byte, offset int64) (int, error) {
	defer f.afterRead(buffer)
	return f.TempFile.ReadAt(buffer, offset)
}

func hooked(t *testing.T, afterRead func([]byte)) *Tree {
	file, err := crashfs.New().Temp()
	check(t, err)
	return filled(t, func() (disk.TempFile, error) { return &hookedFile{file, afterRead}, nil })
}

func TestDamagedPageIsAnError(t *testing.T) {
	tree := hooked(t, func(page []byte) { page[PageSize-1]++ })
	if value, _, err := tree.Get(number(1), nil); err == nil {
		t.Fatalf("got %x", value)
	}
}

func TestSlowReadHoldsUpNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		thaw := make(chan struct{})
		defer close(thaw)
		tree := hooked(t, func([]byte) { <-thaw })
		go func() { _, _, _ = tree.Get(number(1), nil) }()
		synctest.Wait()
		check(t, tree.Put(number(5000), number(7)))
		if value, _, err := tree.Get(number(5000), nil); !bytes.Equal(value, number(7)) {
			t.Fatalf("got %x (%v)", value, err)
		}
	})
}
