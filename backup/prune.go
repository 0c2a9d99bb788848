package backup

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"
)

// abandonedAfter is how long an unfinished backup may store nothing before it is taken for dead.
// One that is alive gives up long before that, so the clocks need not agree closely.
const abandonedAfter = 30 * time.Minute

// prune keeps the newest complete backups of one group, and the one that was just taken. It returns how many it removed.
//
// It takes no lock. A backup marks its start before it looks for one to build on, and pruning looks for such
// marks after it has removed manifests. So either the backup does not see what is going, or pruning sees the backup.
func prune(ctx context.Context, location Location, taken *Manifest, keep int, now time.Time) (pruned int, err error) {
	ctx, watched := watch(ctx, location)
	defer watched.stop()
	defer func() { err = watched.explain(err) }()

	before, err := readCatalog(ctx, watched, taken.Group)
	if err != nil {
		return 0, err
	}
	unused := maps.Clone(before.sizes)
	expired, err := before.expired(ctx, taken.Name, keep, unused)
	if err != nil {
		return 0, err
	}
	if err := deleteAll(ctx, watched, expired); err != nil {
		return 0, err
	}

	during, err := readCatalog(ctx, watched, taken.Group)
	if err != nil {
		return len(expired), err
	}
	underWay := func(e *entry) bool { return e.started && !e.finished && now.Sub(e.modified) < abandonedAfter }
	if slices.ContainsFunc(during.entries, underWay) {
		return len(expired), nil // It may build on any piece, so they are left to the next pruning.
	}
	// A listing takes time, and may have missed both the mark and the manifest of a backup that finished meanwhile.
	after, err := readCatalog(ctx, watched, taken.Group)
	if err != nil {
		return len(expired), err
	}
	for _, e := range after.entries {
		if _, known := before.sizes[e.key(manifestName)]; known || !e.finished {
			continue
		}
		m, err := after.manifest(ctx, e)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return len(expired), err
		}
		m.removeKeysFrom(unused)
	}
	return len(expired), deleteAll(ctx, watched, slices.Sorted(maps.Keys(unused)))
}

// expired returns the manifests that are to go, and takes all that the others need out of unused.
// A damaged backup does not count, and stays until it is older than all that do.
func (c *catalog) expired(ctx context.Context, taken string, keep int, unused map[string]int64) (keys []string, err error) {
	good := 0
	for _, e := range c.entries {
		if !e.finished {
			continue
		}
		m, err := c.complete(ctx, e)
		switch {
		case errors.Is(err, errNewer), err != nil && !errors.Is(err, ErrRefused):
			return nil, err // What it needs is not known.
		case good >= keep && e.name != taken:
			keys = append(keys, e.key(manifestName))
			continue
		case err == nil:
			good++
		}
		delete(unused, e.key(manifestName))
		if m != nil {
			m.removeKeysFrom(unused)
		}
	}
	return keys, nil
}

func (m *Manifest) removeKeysFrom(keys map[string]int64) {
	for _, f := range m.files() {
		for _, p := range f.pieces {
			delete(keys, objectKey(m.Group, p.Backup, f.name))
		}
	}
}

func deleteAll(ctx context.Context, location Location, keys []string) error {
	for _, key := range keys {
		if err := location.Delete(ctx, key); err != nil {
			return err
		}
	}
	return nil
}
