package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
)

// Latest stands for the newest finished backup.
const Latest = "latest"

const maxManifestSize = 256 << 20

// A catalog is one listing of a location.
type catalog struct {
	location Location
	sizes    map[string]int64
	// entries are the newest first.
	entries []*entry
}

// An entry is the folder of one backup. With neither a manifest nor the mark of
// a start, it was pruned, and only holds pieces that later ones need.
type entry struct {
	group, name       string
	started, finished bool
	modified          time.Time
}

func (e *entry) key(name string) string { return objectKey(e.group, e.name, name) }

// readCatalog lists the backups of one group or, if that is empty, of all.
func readCatalog(ctx context.Context, location Location, group string) (*catalog, error) {
	if group != "" {
		group += "/"
	}
	objects, err := location.List(ctx, group)
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", location, err)
	}
	c := &catalog{location: location, sizes: map[string]int64{}}
	entries := map[[2]string]*entry{}
	for _, object := range objects {
		parts := keyPattern.FindStringSubmatch(object.Key)
		if parts == nil {
			continue
		}
		c.sizes[object.Key] = object.Size
		id := [2]string(parts[1:])
		e := cmp.Or(entries[id], &entry{group: id[0], name: id[1]})
		entries[id] = e
		e.started = e.started || object.Key == e.key(startedName)
		e.finished = e.finished || object.Key == e.key(manifestName)
		if object.Modified.After(e.modified) {
			e.modified = object.Modified
		}
	}
	c.entries = slices.SortedFunc(maps.Values(entries), func(a, b *entry) int { return cmp.Compare(b.name, a.name) })
	return c, nil
}

// manifest returns a refusal if the fault is the backup's, and not the location's.
func (c *catalog) manifest(ctx context.Context, e *entry) (*Manifest, error) {
	r, err := c.location.Open(ctx, e.key(manifestName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, refuse("backup %s is unfinished: it has no %s: %w", e.name, manifestName, fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	defer r.Close()
	text, err := io.ReadAll(io.LimitReader(r, maxManifestSize))
	if err != nil {
		return nil, err
	}
	m, err := decodeManifest(text)
	if err != nil {
		return nil, refuse("backup %s %w", e.name, err)
	}
	if m.Name != e.name || m.Group != e.group {
		return nil, refuse("backup %s is damaged: its %s is that of %q", e.name, manifestName, m.Group+"/"+m.Name)
	}
	return m, nil
}

// checkFile says whether every piece of a file is listed, with its size.
func (c *catalog) checkFile(m *Manifest, f file) error {
	for _, p := range f.pieces {
		key := objectKey(m.Group, p.Backup, f.name)
		if size, found := c.sizes[key]; !found {
			return refuse("backup %s is damaged: %q is missing", m.Name, key)
		} else if size != p.Size {
			return refuse("backup %s is damaged: %s has %d bytes, and should have %d", m.Name, key, size, p.Size)
		}
	}
	return nil
}

func (c *catalog) checkFiles(m *Manifest) error {
	for _, f := range m.files() {
		if err := c.checkFile(m, f); err != nil {
			return err
		}
	}
	return nil
}

// complete returns the manifest of a backup that has all its objects.
func (c *catalog) complete(ctx context.Context, e *entry) (*Manifest, error) {
	m, err := c.manifest(ctx, e)
	if err != nil {
		return nil, err
	}
	return m, c.checkFiles(m)
}

// List describes the backups in a location, the oldest first. It does not read their data.
func List(ctx context.Context, location Location) ([]control.BackupResult, error) {
	ctx, watched := watch(ctx, location)
	defer watched.stop()
	c, err := readCatalog(ctx, watched, "")
	if err != nil {
		return nil, watched.explain(err)
	}
	results := []control.BackupResult{}
	for _, e := range slices.Backward(c.entries) {
		if !e.started && !e.finished {
			continue
		}
		result := control.BackupResult{Name: e.name, Group: e.group}
		m, err := c.complete(ctx, e)
		if m != nil {
			result = m.Result()
		}
		if errors.Is(err, ErrRefused) {
			result.Error = err.Error()
		} else if err != nil {
			return nil, watched.explain(err)
		}
		results = append(results, result)
	}
	return results, nil
}

// find returns a complete backup, given its name, Latest, or a group for the latest of that group.
// It never settles for an older one, since nobody should restore that without knowing.
func find(ctx context.Context, location Location, name string) (*Manifest, error) {
	c, err := readCatalog(ctx, location, "")
	if err != nil {
		return nil, err
	}
	name = cmp.Or(name, Latest)
	matches := func(e *entry) bool { return name == e.name || name == e.group || name == Latest }
	i := slices.IndexFunc(c.entries, func(e *entry) bool { return matches(e) && e.finished })
	if i < 0 {
		i = slices.IndexFunc(c.entries, matches)
	}
	switch {
	case i < 0 && name == Latest:
		return nil, refuse("%s holds no backup", location)
	case i < 0:
		return nil, refuse("%s holds no backup %q", location, name)
	case !c.entries[i].finished && !c.entries[i].started:
		return nil, refuse("backup %s has no %s: it was pruned, or was not copied whole", c.entries[i].name, manifestName)
	}
	m, err := c.complete(ctx, c.entries[i])
	if err == nil && m.Level > journal.MaxLevel {
		err = refuse("backup %s %w, at feature level %d; this one reads up to %d", m.Name, errNewer, m.Level, journal.MaxLevel)
	}
	return m, err
}
