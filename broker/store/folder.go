package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/segment"
)

// volumeFolder is where the operator has a broker keep its data, under the root of its volume.
const volumeFolder = "data"

// Expect fails unless a folder holds a store, open or not. Unlike Open, it starts none.
func Expect(dir disk.Dir) error {
	if err := checkFolder(dir); err != nil {
		return err
	}
	names, err := dir.List()
	if err == nil && !slices.Contains(names, checkpointName) && !slices.ContainsFunc(names, isStoredSegment) {
		return errNoData(dir)
	}
	return err
}

func errNoData(dir disk.Dir) error { return fmt.Errorf("%s holds no Warren data", dir.Path("")) }

// checkFolder refuses a folder with another program's checkpoint, which would be taken
// for damage and erased. It also refuses to start afresh when a volume's root has been mistaken
// for its data folder, or the reverse. An empty broker would pass for a total loss.
func checkFolder(dir disk.Dir) error {
	if err := checkRestored(dir); err != nil {
		return err
	}
	if hasSegments(dir) {
		return nil
	}
	names, _ := dir.List()
	if slices.Contains(names, checkpointName) {
		file, err := segment.Open(dir, checkpointName)
		if err == nil {
			file.Release()
		} else if segment.IsDamage(err) {
			return fmt.Errorf("%w, and has a file named %s of its own; choose another folder", errNoData(dir), checkpointName)
		}
		return nil
	}
	others := []string{dir.Path(volumeFolder)}
	if filepath.Base(dir.Path("")) == volumeFolder {
		others = append(others, dir.Path(".."))
	}
	for _, other := range others {
		if hasSegments(disk.OS(other)) {
			return fmt.Errorf("%w, but %s does. Give that as --data-dir, or choose another folder for a new broker", errNoData(dir), other+"/")
		}
	}
	return nil
}

func hasSegments(dir disk.Dir) bool {
	names, _ := dir.List()
	return slices.ContainsFunc(names, isStoredSegment)
}

// Erase deletes a store that is not open, damaged or not. If it is cut short,
// the folder is as it was, or new, or reported as damaged.
func Erase(dir disk.Dir) (err error) {
	held, err := dir.Lock()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, held.Close()) }()
	names, err := dir.List()
	if err != nil {
		return err
	}
	if slices.Contains(names, checkpointName) {
		if err := errors.Join(dir.Remove(checkpointName), dir.Sync()); err != nil {
			return err
		}
	}
	for _, name := range names {
		if isStoredSegment(name) || isSpare(name) || name == syncedName {
			err = errors.Join(err, dir.Remove(name))
		}
	}
	return errors.Join(err, dir.Sync())
}
