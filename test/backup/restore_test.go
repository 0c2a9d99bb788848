package backup_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/broker/store"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
	"github.com/warren-mq/warren/test/testcluster"
)

func edit(change func([]byte) []byte) func(path string) error {
	return func(path string) error {
		data, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(path, change(data), 0o600))
	}
}

func TestABadBackupIsRefusedByNameAndLeavesNothing(t *testing.T) {
	t.Parallel()
	b, sound := testbroker.Start(t, smallSegments), backup.Folder(t.TempDir())
	for n := 0; n < 150; n += 50 {
		publish(t, b.Channel(t), "orders", n, n+50, 1024)
	}
	result := take(t, asGuest(b.Endpoints), sound, backup.Options{})
	objects, _ := files(t, string(sound))
	flip := func(at func(size int) int) func(string) error {
		return edit(func(data []byte) []byte {
			data[at(len(data))] ^= 1
			return data
		})
	}
	for kind, damage := range map[string]func(path string) error{
		"missing":    os.Remove,
		"empty":      edit(func([]byte) []byte { return nil }),
		"cut short":  edit(func(data []byte) []byte { return data[:len(data)-2] }),
		"longer":     edit(func(data []byte) []byte { return append(data, 'x') }),
		"first bit":  flip(func(int) int { return 0 }),
		"middle bit": flip(func(size int) int { return size / 2 }),
		"last bit":   flip(func(size int) int { return size - 1 }),
	} {
		for _, object := range objects {
			from, dataDir := copyOf(t, sound), t.TempDir()
			must(t, damage(string(from)+object[len(sound):]))
			_, verifyErr := backup.Verify(t.Context(), from, backup.Latest)
			_, err := backup.Restore(t.Context(), from, backup.Latest, dataDir)
			if left, _ := files(t, dataDir); left != nil || !errors.Is(err, backup.ErrRefused) || !errors.Is(verifyErr, backup.ErrRefused) {
				t.Fatalf("%s, %s: the errors are %v and %v, and it left %q", filepath.Base(object), kind, err, verifyErr, left)
			}
			expectError(t, err, result.Name, filepath.Base(object))
		}
	}

	manifest := "/" + result.Group + "/" + result.Name + "/manifest.json"
	newer := copyOf(t, sound)
	must(t, edit(func(data []byte) []byte { return bytes.Replace(data, []byte(`"format":1`), []byte(`"format":2`), 1) })(string(newer)+manifest))
	expectError(t, warrenRestore(t, newer, backup.Latest, t.TempDir()), result.Name, "newer Warren")
	next, err := backup.Take(t.Context(), asGuest(b.Endpoints), newer, backup.Options{Keep: 1})
	if err != nil || next.Warning == "" || len(names(t, newer)) != 2 {
		t.Errorf("pruning beside a newer backup gives %+v, %v", next, err)
	}

	reformatted := copyOf(t, sound)
	must(t, edit(func(data []byte) []byte {
		return append([]byte("\ufeff"), bytes.ReplaceAll(data, []byte(`,"`), []byte(",\r\n  \""))...)
	})(string(reformatted)+manifest))
	expectExactly(t, startRestored(t, reformatted, backup.Latest).Channel(t), "orders", 0, 150)
	expectError(t, warrenRestore(t, sound, "yesterday", t.TempDir()), `holds no backup "yesterday"`)
}

func TestARestoreNeverOverwrites(t *testing.T) {
	t.Parallel()
	p, from := testbroker.StartProcess(t), backup.Folder(t.TempDir())
	publish(t, p.Channel(t), "orders", 0, 5, 100)
	take(t, asGuest(p.Endpoints), from, backup.Options{})
	publish(t, p.Channel(t), "orders", 5, 10, 100)
	expectError(t, warrenRestore(t, from, backup.Latest, p.DataDir), store.ErrHoldsBroker.Error())
	p.Kill()
	expectError(t, warrenRestore(t, from, backup.Latest, p.DataDir), store.ErrHoldsBroker.Error())
	expectError(t, warrenRestore(t, from, backup.Latest, filepath.Dir(p.DataDir)), "not empty")
	p.Restart(t)
	expectExactly(t, p.Channel(t), "orders", 0, 10)

	// A node that has waited for a group holds nothing.
	waiting := testcluster.New(t, testcluster.Options{Size: 1, Direct: true}).Members[0]
	must(t, waiting.Start())
	waiting.AwaitDescription(t)
	waiting.Kill()
	must(t, warrenRestore(t, from, backup.Latest, waiting.DataDir))
	waiting.Restart(t)
	expectExactly(t, testcluster.Connect(t, waiting).Channel, "orders", 0, 5)
}

func TestARestoreThatWasKilledIsNotServedAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	b, from := testbroker.Start(t, smallSegments), backup.Folder(t.TempDir())
	publish(t, b.Channel(t), "orders", 0, 100, 1024)
	result := take(t, asGuest(b.Endpoints), from, backup.Options{})

	// A pipe that nobody writes to holds the restore up.
	stuck, p := copyOf(t, from), testbroker.NewProcess(t)
	manifest := string(stuck) + "/" + result.Group + "/" + result.Name + "/manifest.json"
	must(t, errors.Join(os.Remove(manifest), syscall.Mkfifo(manifest, 0o600)))
	restore := exec.CommandContext(t.Context(), testbroker.Program(t), "restore", "--from", string(stuck), "--data-dir", p.DataDir)
	must(t, restore.Start())
	poll.Until(t, "the restore has begun", func() bool {
		paths, _ := files(t, p.DataDir)
		return slices.Contains(paths, p.DataDir+"/restoring")
	})
	must(t, restore.Process.Kill())
	_ = restore.Wait() // It was killed.
	must(t, os.WriteFile(p.DataDir+"/0000000099.data", []byte("half of a segment"), 0o600))

	out, err := exec.CommandContext(t.Context(), p.Args[0], p.Args[1:]...).CombinedOutput()
	if err == nil || !bytes.Contains(out, []byte("did not finish")) {
		t.Fatalf("the broker ends with %v: %s", err, out)
	}
	must(t, warrenRestore(t, from, backup.Latest, p.DataDir))
	p.Restart(t)
	expectExactly(t, p.Channel(t), "orders", 0, 100)
}
