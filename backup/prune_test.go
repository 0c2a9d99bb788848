package backup

import (
	"testing"
	"time"
)

func TestAnUnfinishedBackupIsRemovedOnlyOnceItIsAbandoned(t *testing.T) {
	const group = "abcdefghijklmnop"
	folder, now := Folder(t.TempDir()), time.Now()
	taken := &Manifest{Name: newName(now), Group: group}
	taken.Image.Backup = taken.Name
	text, err := taken.encode()
	if err != nil {
		t.Fatal(err)
	}
	unfinished := newName(now.Add(-time.Second))
	for key, data := range map[string][]byte{
		objectKey(group, taken.Name, manifestName):             text,
		objectKey(group, taken.Name, imageName):                nil,
		objectKey(group, unfinished, startedName):              nil,
		objectKey(group, unfinished, "0000000001.tmp"):         nil,
		objectKey(group, unfinished, "somebody-else's"):        nil,
		objectKey("bbbbbbbbbbbbbbbb", unfinished, startedName): nil,
	} {
		if err := put(t.Context(), folder, key, data); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		after time.Duration
		left  int
	}{{0, 6}, {2 * abandonedAfter, 4}} {
		if _, err := prune(t.Context(), folder, taken, 1, now.Add(c.after)); err != nil {
			t.Fatal(err)
		}
		if left, err := folder.List(t.Context(), ""); err != nil || len(left) != c.left {
			t.Errorf("after %v these are left: %v (%v)", c.after, left, err)
		}
	}
}
