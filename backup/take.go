package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren-mq/warren/backup/transfer"
	"github.com/warren-mq/warren/broker/control"
)

const (
	// parallelCommits is how many objects may be on their way to being durable while the next is written.
	parallelCommits = 3
	// maxPieces is how often a segment that grows slowly is added to, before it is sent whole again.
	maxPieces = 100
	// cleanUpTimeout bounds the removal of a backup that failed.
	cleanUpTimeout = 20 * time.Second
)

// Options adjust Take.
type Options struct {
	// Keep is how many backups of this group to keep afterwards. Zero keeps all.
	Keep int
	// Full sends everything, and so relies on no earlier backup.
	Full   bool
	Logger *slog.Logger
}

// Take stores a backup that holds all that the broker had confirmed before the call.
// It prefers a follower, and goes on to the next member if one fails.
func Take(ctx context.Context, from Broker, to Location, options Options) (control.BackupResult, error) {
	logger := cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	members, err := from.findMembers(ctx)
	if err != nil {
		return control.BackupResult{}, err
	}
	group := members[0].Group
	if i := slices.IndexFunc(members, func(m member) bool { return m.Group != group }); i >= 0 {
		return control.BackupResult{}, refuse("%s and %s are members of different brokers", members[0].url, members[i].url)
	}
	var failures []error
	for len(members) > 0 {
		t := &taking{from: from, group: group, name: newName(time.Now()), full: options.Full, members: members}
		m, err := t.run(ctx, to)
		if err == nil {
			return finish(ctx, to, m, options.Keep), nil
		}
		failures = append(failures, err)
		if !errors.As(err, new(memberError)) || errors.Is(err, ErrRefused) || ctx.Err() != nil {
			break
		}
		members = t.members[1:]
		logger.Warn("a member failed to send a backup", "error", err, "membersLeft", len(members))
	}
	return control.BackupResult{}, errors.Join(failures...)
}

func finish(ctx context.Context, to Location, m *Manifest, keep int) control.BackupResult {
	result := m.Result()
	if keep > 0 {
		var err error
		result.Pruned, err = prune(ctx, to, m, keep, time.Now())
		if err != nil {
			result.Warning = "pruning failed: " + err.Error()
		}
	}
	return result
}

// A memberError is one that another member may not have.
type memberError struct{ error }

func (e memberError) Unwrap() error { return e.error }

// A taking is one attempt at a backup.
type taking struct {
	from        Broker
	to          *watchedLocation
	group, name string
	full        bool
	// members has the one that was tried in its first place, once that is chosen.
	members []member
	// held are the segments of an earlier backup that this one may build on.
	held map[uint32]Segment
}

func (t *taking) key(name string) string { return objectKey(t.group, t.name, name) }

func (t *taking) run(parent context.Context, to Location) (*Manifest, error) {
	ctx, watched := watch(parent, to)
	defer watched.stop()
	t.to = watched
	// This comes before the listing, so that no pruning removes what the listing shows.
	if err := put(ctx, t.to, t.key(startedName), nil); err != nil {
		return nil, fmt.Errorf("writing to %s: %w", to, watched.explain(err))
	}
	m, err := t.store(ctx)
	if err != nil {
		cause := watched.explain(err)
		t.cleanUp(parent)
		if errors.As(err, new(memberError)) {
			return nil, memberError{cause} // It is still the member's fault if it has fallen silent.
		}
		return nil, cause
	}
	_ = t.to.Delete(ctx, t.key(startedName)) // If it stays, pruning removes it.
	return m, nil
}

func (t *taking) store(ctx context.Context) (*Manifest, error) {
	if err := t.choose(ctx); err != nil {
		return nil, err
	}
	m, err := t.receive(ctx)
	if err != nil {
		return nil, err
	}
	c, err := readCatalog(ctx, t.to, t.group)
	if err != nil {
		return nil, err
	}
	if err := c.checkFiles(m); err != nil {
		return nil, errors.New("objects were removed while the backup was being taken: " + err.Error())
	}
	text, err := m.encode()
	if err != nil {
		return nil, err
	}
	return m, put(ctx, t.to, t.key(manifestName), text)
}

// choose puts followers first, and among them the one whose files were stored last, since each member has files of its own.
func (t *taking) choose(ctx context.Context) error {
	c, err := readCatalog(ctx, t.to, t.group)
	if err != nil {
		return err
	}
	t.members = slices.Clone(t.members)
	followers := slices.DeleteFunc(slices.Clone(t.members), member.leads)
	t.members = append(followers, slices.DeleteFunc(t.members, func(m member) bool { return !m.leads() })...)
	candidates := t.members[:max(len(followers), 1)]
	for _, e := range c.entries {
		if !e.finished || t.full {
			continue
		}
		m, err := c.manifest(ctx, e)
		if errors.Is(err, ErrRefused) {
			continue
		} else if err != nil {
			return err
		}
		if i := slices.IndexFunc(candidates, func(c member) bool { return c.Address == m.Member.Address }); i >= 0 {
			candidates[0], candidates[i] = candidates[i], candidates[0]
			t.hold(c, m)
			break
		}
	}
	return nil
}

// hold notes the segments of an earlier backup that are still all there.
func (t *taking) hold(c *catalog, m *Manifest) {
	t.held = map[uint32]Segment{}
	for _, s := range m.Segments {
		if len(s.Pieces) > 0 && len(s.Pieces) < maxPieces && c.checkFile(m, s.file()) == nil {
			t.held[s.ID] = s
		}
	}
}

func (t *taking) request() (request transfer.Request) {
	for _, s := range t.held {
		request.Held = append(request.Held, transfer.Held{ID: s.ID, Salt: s.Salt, Size: s.file().size(), Sum: s.Pieces[len(s.Pieces)-1].Sum})
	}
	return request
}

// receive stores all but the manifest.
func (t *taking) receive(ctx context.Context) (*Manifest, error) {
	commits, ctx := errgroup.WithContext(ctx)
	commits.SetLimit(parallelCommits + 1)
	var m *Manifest
	commits.Go(func() error {
		body, err := t.from.open(ctx, t.members[0], t.request())
		if err != nil {
			return memberError{err}
		}
		defer body.Close()
		in, err := transfer.Receive(body)
		if err != nil {
			return memberError{err}
		}
		m, err = t.storeParts(ctx, in, commits)
		return err
	})
	if err := commits.Wait(); err != nil {
		return nil, err
	}
	return m, nil
}

func (t *taking) storeParts(ctx context.Context, in *transfer.Receiver, commits *errgroup.Group) (_ *Manifest, err error) {
	h := in.Header
	if h.Group != t.group {
		return nil, memberError{fmt.Errorf("%s has become a member of another group", t.members[0].url)}
	}
	m := &Manifest{Name: t.name, Group: h.Group, Time: h.Time, Index: h.Index, Level: h.Level, Member: h.Sender, Messages: h.Messages}
	buffer := make([]byte, 256<<10)
	m.Image, err = t.storePiece(ctx, file{name: imageName}, in.Next(), buffer, commits)
	if err != nil {
		return nil, err
	}
	for _, sent := range h.Segments {
		s := Segment{ID: sent.ID, Salt: sent.Salt}
		if sent.From > 0 {
			s.Pieces = slices.Clone(t.held[sent.ID].Pieces)
		}
		if sent.From < sent.Size {
			piece, err := t.storePiece(ctx, s.file(), in.Next(), buffer, commits)
			if err != nil {
				return nil, err
			}
			s.Pieces = append(s.Pieces, piece)
		}
		if size := s.file().size(); size != sent.Size {
			return nil, memberError{fmt.Errorf("segment %d came to %d bytes, and should have %d", s.ID, size, sent.Size)}
		}
		m.Segments = append(m.Segments, s)
	}
	return m, nil
}

// storePiece writes the next piece of a file, and leaves the wait for it to be durable to commits.
func (t *taking) storePiece(ctx context.Context, f file, from io.Reader, buffer []byte, commits *errgroup.Group) (Piece, error) {
	in := &summedReader{from: from}
	if n := len(f.pieces); n > 0 {
		in.sum = f.pieces[n-1].Sum
	}
	writing := func(err error) error {
		if err == nil || errors.As(err, new(memberError)) {
			return err
		}
		return fmt.Errorf("writing to %s: %w", t.to, err)
	}
	ctx, discard := context.WithCancel(ctx)
	object, err := t.to.Create(ctx, t.key(f.name))
	if err != nil {
		discard()
		return Piece{}, writing(err)
	}
	size, err := io.CopyBuffer(object, in, buffer)
	if err != nil {
		discard()
		_ = object.Close() // It can only say that it was discarded.
		return Piece{}, writing(err)
	}
	commits.Go(func() error {
		defer discard()
		return writing(object.Close())
	})
	return Piece{Backup: t.name, Size: size, Sum: in.sum}, nil
}

// summedReader reads from a member.
type summedReader struct {
	from io.Reader
	sum  uint32
}

func (r *summedReader) Read(buffer []byte) (int, error) {
	n, err := r.from.Read(buffer)
	r.sum = crc32.Update(r.sum, transfer.Castagnoli, buffer[:n])
	if err != nil && !errors.Is(err, io.EOF) {
		err = memberError{err}
	}
	return n, err
}

// cleanUp removes what a failed attempt has stored. What it cannot, a later pruning does.
func (t *taking) cleanUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	c, err := readCatalog(ctx, t.to.Location, t.group)
	if err != nil {
		return
	}
	// A manifest whose write seemed to fail may be there, and another backup may have built on it.
	if _, finished := c.sizes[t.key(manifestName)]; finished {
		return
	}
	// In this order the mark of the start goes last.
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(c.sizes)), func(key string) bool { return !strings.HasPrefix(key, t.key("")) })
	_ = deleteAll(ctx, t.to.Location, keys)
}
