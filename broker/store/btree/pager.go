// Package btree keeps ordered maps of bytes in a temporary file, behind a cache
// of bounded size. It is for state that can outgrow memory and can be rebuilt:
// the file is never synced, and is gone when the process ends.
//
// Each map is a copy-on-write B+tree (tree.go), so a snapshot costs nothing to
// take. A Pager holds the file and the cache that its trees share (pager.go).
//
// Everything is safe for concurrent use, and no lock that another caller needs
// is held during I/O. A page that cannot be written stays in memory, so a full
// volume fails nothing. The only error is a page that cannot be read back.
package btree

import (
	"errors"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/warren-mq/warren/broker/store/disk"
)

const (
	// PageSize is the unit of the file and the cache. A tree that is not empty takes at least one page.
	PageSize = 8 << 10
	// MaxEntry is the most that a key and its value may take together.
	MaxEntry = 2700

	// minCachePages holds the paths of a few calls at once.
	minCachePages = 16
	// retryInterval is how many evictions pass between attempts on a disk that refuses writes.
	retryInterval = 64
)

// ErrClosed reports that a page was needed after its Pager was closed.
var ErrClosed = errors.New("the page file is closed")

// ErrUnreadable reports that a page is not as it was written.
var ErrUnreadable = errors.New("a temporary file cannot be read")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

var nodes = sync.Pool{New: func() any { return new(node) }}

// pageID is a page's place in the file. Zero is no page.
type pageID uint32

func (id pageID) offset() int64 { return int64(id) * PageSize }

// A page is a node in the cache.
type page struct {
	id      pageID
	node    *node
	dirty   bool
	writing bool
	loading chan struct{} // not nil while node is being read, and closed after

	list         *pageList // nil while it is being read or written
	newer, older *page
}

// Pager is a file of pages and its cache.
type Pager struct {
	// OnUnreadable, if it is set before the Pager is used, is told of each page that cannot
	// be read, whoever wanted it. It must not call the Pager.
	OnUnreadable func(error)

	create func() (disk.TempFile, error)
	limit  int

	createMu sync.Mutex // is held while the file is made, which only evictions wait for

	mu         sync.Mutex
	file       disk.TempFile // nil until a page is written
	cache      map[pageID]*page
	recent     pageList
	unwritable pageList // dirty pages that were due to be evicted, and that the disk refused
	untilRetry int
	space      allocator
	generation uint64 // rises with each snapshot
	users      int    // the owner, and each open snapshot
	closed     bool
}

// NewPager returns a Pager that calls create for its file when the cache first overflows.
func NewPager(create func() (disk.TempFile, error), cacheBytes int64) *Pager {
	return &Pager{create: create, limit: max(int(cacheBytes/PageSize), minCachePages), cache: map[pageID]*page{}, users: 1}
}

// Close gives up the file, as soon as the last snapshot is closed.
func (p *Pager) Close() {
	p.mu.Lock()
	wasClosed := p.closed
	p.closed = true
	p.mu.Unlock()
	if !wasClosed {
		p.release()
	}
}

func (p *Pager) release() {
	p.mu.Lock()
	p.users--
	var file disk.TempFile
	if p.users == 0 {
		file, p.file = p.file, nil
	}
	p.mu.Unlock()
	if file != nil {
		_ = file.Close() // Nothing in it is wanted.
	}
}

// Usage returns the bytes of the pages in memory, and of all pages.
func (p *Pager) Usage() (cached, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return int64(len(p.cache)) * PageSize, int64(p.space.count) * PageSize
}

// cached returns a page if it is in memory. It needs mu.
func (p *Pager) cached(id pageID) *page {
	pg := p.cache[id]
	if pg == nil || pg.loading != nil {
		return nil
	}
	if !pg.writing {
		p.recent.pushNewest(pg)
	}
	return pg
}

// load reads a page into the cache. It needs mu, and lets go of it meanwhile, so
// the page may be gone again when it returns.
func (p *Pager) load(id pageID) error {
	if pg := p.cache[id]; pg != nil {
		loading := pg.loading
		p.mu.Unlock()
		<-loading
		p.mu.Lock()
		return nil
	}
	file := p.file
	if file == nil {
		return ErrClosed
	}
	pg := &page{id: id, node: nodes.Get().(*node), loading: make(chan struct{})}
	p.cache[id] = pg
	p.mu.Unlock()
	_, err := file.ReadAt(pg.node[:], id.offset())
	if err == nil && le.Uint32(pg.node[:]) != checksum(id, pg.node) {
		err = errors.New("it fails its checksum")
	}
	p.mu.Lock()
	close(pg.loading)
	pg.loading = nil
	switch {
	case p.cache[id] != pg: // It was freed meanwhile.
		return nil
	case err == nil:
		p.recent.pushNewest(pg)
		return nil
	}
	delete(p.cache, id)
	if p.users == 0 {
		return ErrClosed
	}
	err = fmt.Errorf("%w: page %d: %w", ErrUnreadable, id, err)
	if p.OnUnreadable != nil {
		p.OnUnreadable(err)
	}
	return err
}

func checksum(id pageID, n *node) uint32 {
	return crc32.Update(uint32(id), castagnoli, n[checksumSize:])
}

// allocate returns a new, empty page. It needs mu.
func (p *Pager) allocate(height int) *page {
	pg := &page{id: p.space.take(), node: nodes.Get().(*node), dirty: true}
	pg.node.clear()
	pg.node.setField(heightAt, height)
	pg.node.setGeneration(p.generation)
	p.cache[pg.id] = pg
	p.recent.pushNewest(pg)
	return pg
}

// free gives a page back. It needs mu.
func (p *Pager) free(id pageID) {
	pg := p.cache[id]
	switch {
	case pg == nil:
	case pg.writing: // Its place must not be used again until the write is over.
		delete(p.cache, id)
		return
	case pg.loading != nil:
		delete(p.cache, id)
	default:
		p.evict(pg)
	}
	p.space.give(id)
}

func (p *Pager) evict(pg *page) {
	pg.unlink()
	delete(p.cache, pg.id)
	nodes.Put(pg.node)
	pg.node = nil
}

// unlock brings the cache within its limit, returns unused room to the volume, and lets go of mu.
func (p *Pager) unlock() {
	for p.recent.len > p.limit {
		pg := p.recent.oldest
		switch {
		case !pg.dirty:
			p.evict(pg)
		case p.untilRetry > 0:
			p.untilRetry--
			p.unwritable.pushNewest(pg)
		default:
			p.write(pg)
		}
	}
	// Two for each call outpaces what the calls add, and holds none of them up.
	for i := 0; i < 2 && p.untilRetry == 0 && p.unwritable.len > 0; i++ {
		p.write(p.unwritable.oldest)
	}
	for group, ok := p.space.takeUnused(); ok; group, ok = p.space.takeUnused() {
		if file := p.file; file != nil {
			p.mu.Unlock()
			file.Discard(group.first().offset(), groupPages*PageSize)
			p.mu.Lock()
		}
		p.space.giveUnused(group)
	}
	p.mu.Unlock()
}

// write stores a page and evicts it. It needs mu, and lets go of it meanwhile.
func (p *Pager) write(pg *page) {
	frozen := nodes.Get().(*node)
	defer nodes.Put(frozen)
	*frozen = *pg.node
	pg.unlink()
	pg.dirty, pg.writing = false, true
	p.space.noteWritten(pg.id)
	p.mu.Unlock()
	le.PutUint32(frozen[:], checksum(pg.id, frozen))
	file, err := p.openFile()
	if err == nil {
		_, err = file.WriteAt(frozen[:], pg.id.offset())
	}
	p.mu.Lock()
	pg.writing = false
	switch {
	case p.cache[pg.id] != pg:
		p.space.give(pg.id)
	case err != nil:
		pg.dirty, p.untilRetry = true, retryInterval
		p.unwritable.pushNewest(pg)
	case pg.dirty:
		p.recent.pushNewest(pg)
	default:
		p.evict(pg)
	}
}

func (p *Pager) openFile() (disk.TempFile, error) {
	p.createMu.Lock()
	defer p.createMu.Unlock()
	p.mu.Lock()
	file, users := p.file, p.users
	if file != nil || users == 0 {
		p.mu.Unlock()
		if file == nil {
			return nil, ErrClosed
		}
		return file, nil
	}
	p.users++ // so that a Close meanwhile leaves the new file to release
	p.mu.Unlock()
	defer p.release()
	file, err := p.create()
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.file = file
	return file, nil
}
