package backup

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/warren-mq/warren/backup/transfer"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/segment"
)

// parallelReads is how many segments are read at once.
const parallelReads = 4

// Restore fills an empty folder from a backup, which it finds by its name, by Latest, or as the latest
// of a group. A broker starts on the folder as a new group of one. After an error the folder is empty.
func Restore(ctx context.Context, from Location, name, dataDir string) (m *Manifest, err error) {
	ctx, watched := watch(ctx, from)
	defer watched.stop()
	dir, err := disk.Make(dataDir)
	if err != nil {
		return nil, err
	}
	err = store.Restore(dir, func(r *store.Restoration) error {
		m, err = find(ctx, watched, name)
		if err != nil {
			return err
		}
		if err := m.readImage(ctx, watched, r.ReadImage); err != nil {
			return err
		}
		return m.readSegments(ctx, watched, m.Segments, r.AddSegment)
	})
	if errors.Is(err, store.ErrHoldsBroker) || errors.Is(err, store.ErrNotEmpty) {
		err = refusal{err}
	}
	return m, watched.explain(err)
}

// Extract reads a backup's image, and then the segments of the lanes that choose returns. All of those are verified before it returns.
func Extract(ctx context.Context, from Location, name string, into *store.Extract, choose func(*Manifest) ([]journal.LaneInfo, error)) (m *Manifest, err error) {
	ctx, watched := watch(ctx, from)
	defer watched.stop()
	defer func() { err = watched.explain(err) }()
	m, err = find(ctx, watched, name)
	if err != nil {
		return nil, err
	}
	if err := m.readImage(ctx, watched, into.ReadImage); err != nil {
		return nil, err
	}
	lanes, err := choose(m)
	if err != nil {
		return nil, err
	}
	needed := map[uint32]bool{}
	for _, lane := range lanes {
		if err := into.SegmentsOf(lane.ID, needed); err != nil {
			return nil, err
		}
	}
	segments := slices.DeleteFunc(slices.Clone(m.Segments), func(s Segment) bool { return !needed[s.ID] })
	return m, m.readSegments(ctx, watched, segments, into.AddSegment)
}

// Verify reads every byte of a backup, and compares it with its checksum.
func Verify(ctx context.Context, from Location, name string) (*Manifest, error) {
	ctx, watched := watch(ctx, from)
	defer watched.stop()
	m, err := find(ctx, watched, name)
	if err == nil {
		err = m.read(ctx, watched, m.imageFile(), discard)
	}
	if err == nil {
		err = m.readSegments(ctx, watched, m.Segments, func(_ uint32, r io.Reader) error { return discard(r) })
	}
	return m, watched.explain(err)
}

func discard(r io.Reader) error {
	_, err := io.Copy(io.Discard, r)
	return err
}

func (m *Manifest) readImage(ctx context.Context, from Location, take func(r io.Reader, name string) error) error {
	err := m.read(ctx, from, m.imageFile(), func(r io.Reader) error { return take(r, objectKey(m.Group, m.Name, imageName)) })
	if segment.IsDamage(err) {
		return refuse("backup %s is damaged: %w", m.Name, err)
	}
	return err
}

func (m *Manifest) readSegments(ctx context.Context, from Location, segments []Segment, take func(id uint32, r io.Reader) error) error {
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(parallelReads)
	for _, s := range segments {
		readers.Go(func() error {
			return m.read(ctx, from, s.file(), func(r io.Reader) error { return take(s.ID, r) })
		})
	}
	return readers.Wait()
}

// read gives take the bytes of a file, which end with io.EOF only if all were sound.
func (m *Manifest) read(ctx context.Context, from Location, f file, take func(io.Reader) error) error {
	r := &fileReader{ctx: ctx, from: from, manifest: m, file: f}
	defer r.close()
	return take(r)
}

// A fileReader joins the pieces of a file, and checks each at its end.
type fileReader struct {
	ctx      context.Context
	from     Location
	manifest *Manifest
	file     file // with the pieces that are left

	object io.ReadCloser
	size   int64
	sum    uint32
}

func (r *fileReader) Read(buffer []byte) (n int, err error) {
	if len(r.file.pieces) == 0 {
		return 0, io.EOF
	}
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	piece := r.file.pieces[0]
	key := objectKey(r.manifest.Group, piece.Backup, r.file.name)
	if r.object == nil {
		object, err := r.from.Open(r.ctx, key)
		if errors.Is(err, fs.ErrNotExist) {
			return 0, refuse("backup %s is damaged: %s is missing", r.manifest.Name, key)
		} else if err != nil {
			return 0, err
		}
		r.object, r.size = object, 0
	}
	n, err = r.object.Read(buffer)
	r.size += int64(n)
	r.sum = crc32.Update(r.sum, transfer.Castagnoli, buffer[:n])
	switch {
	case err == nil:
		return n, nil
	case err != io.EOF: // Only the bare value is an orderly end.
		// The cause is not wrapped, lest a lost connection be taken for a file that ends early.
		return n, errors.New("reading " + key + ": " + err.Error())
	case r.size != piece.Size || r.sum != piece.Sum:
		return n, refuse("backup %s is damaged: %s fails its checksum", r.manifest.Name, key)
	}
	r.close()
	r.file.pieces = r.file.pieces[1:]
	return n, nil
}

func (r *fileReader) close() {
	if r.object != nil {
		_ = r.object.Close() // Nothing was written.
		r.object = nil
	}
}
