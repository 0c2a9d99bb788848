package disk

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A process on another machine shows only as a lock on the file, and one of the
// first release only as a lock on the folder.
func TestEitherLockExcludesAndBothAreTaken(t *testing.T) {
	dir := OS(t.TempDir())
	held, err := dir.Lock()
	check(t, err)
	paths := []string{dir.Path(lockName), string(dir)}
	for _, path := range paths {
		if _, err := lockFile(path, os.O_RDONLY, unix.LOCK_EX); !errors.Is(err, ErrLocked) {
			t.Errorf("locking %s beside Lock gave %v", path, err)
		}
	}
	check(t, held.Close())
	for _, path := range paths {
		other, err := lockFile(path, os.O_RDONLY, unix.LOCK_EX)
		check(t, err)
		for _, dir := range []Dir{dir, ReadOnly{dir}} {
			if _, err := dir.Lock(); !errors.Is(err, ErrLocked) {
				t.Errorf("with %s held, %T gave %v", path, dir, err)
			}
		}
		check(t, locks{other}.Close())
	}
}

func TestRoomIsTakenWhereItCannotBeSetAside(t *testing.T) {
	dir := OS(t.TempDir())
	file, err := dir.Create("ballast")
	check(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte("kept"), 0)
	check(t, err)
	const size = 3<<20 + 5
	check(t, file.(osFile).grow(size))
	check(t, file.Sync())
	var stat unix.Stat_t
	check(t, unix.Stat(dir.Path("ballast"), &stat))
	data, err := os.ReadFile(dir.Path("ballast"))
	check(t, err)
	if stat.Blocks*512 < size || !bytes.Equal(data, append([]byte("kept"), make([]byte, size-4)...)) {
		t.Fatalf("the file has %d bytes in %d blocks, and starts with %.8q", len(data), stat.Blocks, data)
	}
}

func TestTempFileHasNoName(t *testing.T) {
	dir := OS(t.TempDir())
	file, err := dir.Temp()
	check(t, err)
	defer file.Close()
	if entries, _ := os.ReadDir(string(dir)); len(entries) > 0 {
		t.Fatalf("the folder holds %v", entries)
	}
}
