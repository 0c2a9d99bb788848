package backup

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"
	"time"

	"github.com/warren-mq/warren/backup/transfer"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
)

// A backup is the objects below GROUP/NAME/. None is ever changed:
//
//	started        empty; it is written first, and deleted last
//	image          the metadata, the ids and the index, in the format of the store's checkpoint
//	NNNNNNNNNN     bytes of the store's segment of that number
//	manifest.json  what the backup consists of, which may be pieces of earlier ones too
//
// The manifest is written after all that it names, so a backup without one is unfinished.
const (
	startedName  = "started"
	imageName    = "image"
	manifestName = "manifest.json"
)

// Format is the version of the manifest and of the layout. A later one is refused.
const Format = 1

const (
	groupSyntax = `[a-z2-7]{16}`
	nameSyntax  = `\d{8}T\d{6}\.\d{3}Z-[a-z2-7]{4}`
)

var (
	groupPattern  = regexp.MustCompile(`^` + groupSyntax + `$`)
	folderPattern = regexp.MustCompile(`^` + groupSyntax + `(/` + nameSyntax + `)?$`)
	// keyPattern matches all that a backup writes. Any other object is somebody else's.
	keyPattern = regexp.MustCompile(`^(` + groupSyntax + `)/(` + nameSyntax + `)/(?:started|image|manifest\.json|\d{10})(?:\.tmp)?$`)
)

// newName returns a name that sorts by time.
func newName(now time.Time) string {
	return now.UTC().Format("20060102T150405.000Z-") + strings.ToLower(rand.Text()[:4])
}

// Manifest describes a finished backup.
type Manifest struct {
	Name  string `json:"name"`
	Group string `json:"group"`
	// Time is when the state was frozen, and Index the last entry of the log that it holds.
	Time  time.Time     `json:"time"`
	Index uint64        `json:"index"`
	Level journal.Level `json:"level"`
	// Member is where it was taken from.
	Member   transfer.Sender `json:"member"`
	Messages int64           `json:"messages"`
	Image    Piece           `json:"image"`
	Segments []Segment       `json:"segments"`
}

// Segment is a file of the store, as the pieces that make it up.
type Segment struct {
	ID     uint32  `json:"id"`
	Salt   uint32  `json:"salt"`
	Pieces []Piece `json:"pieces"`
}

// Piece is one object.
type Piece struct {
	// Backup names the one that stored it.
	Backup string `json:"backup"`
	Size   int64  `json:"size"`
	// Sum is the CRC-32C of its file up to its end, so it goes on from the sum of the piece before.
	Sum uint32 `json:"sum"`
}

// A file is an object's name within a backup, and the pieces that have it.
type file struct {
	name   string
	pieces []Piece
}

func (s Segment) file() file { return file{fmt.Sprintf("%010d", s.ID), s.Pieces} }

func (f file) size() (size int64) {
	for _, p := range f.pieces {
		size += p.Size
	}
	return size
}

func (m *Manifest) imageFile() file { return file{imageName, []Piece{m.Image}} }

func (m *Manifest) files() []file {
	files := []file{m.imageFile()}
	for _, s := range m.Segments {
		files = append(files, s.file())
	}
	return files
}

func objectKey(group, backup, name string) string { return group + "/" + backup + "/" + name }

// Result sums the backup up.
func (m *Manifest) Result() control.BackupResult {
	result := control.BackupResult{
		Name: m.Name, Group: m.Group, Time: m.Time, Index: m.Index,
		Member: m.Member.Address, Follower: m.Member.Follower, Messages: m.Messages,
	}
	for _, f := range m.files() {
		for _, p := range f.pieces {
			result.Bytes += p.Size
			if p.Backup == m.Name {
				result.SentBytes += p.Size
			}
		}
	}
	return result
}

// An envelope is the outside of manifest.json. No later format may change the field format.
type envelope struct {
	Format int `json:"format"`
	// Sum is the CRC-32C of Backup, with no space between its tokens.
	Sum    uint32          `json:"sum"`
	Backup json.RawMessage `json:"backup"`
}

var errNewer = errors.New("was written by a newer Warren")

func (m *Manifest) encode() ([]byte, error) {
	body, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(envelope{Format, crc32.Checksum(body, transfer.Castagnoli), body})
	return append(text, '\n'), err
}

// decodeManifest returns errors that follow the backup's name.
func decodeManifest(text []byte) (*Manifest, error) {
	var outside envelope
	err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &outside)
	if outside.Format > Format {
		return nil, fmt.Errorf("%w, in format %d; this one reads up to %d", errNewer, outside.Format, Format)
	}
	var body bytes.Buffer
	if err != nil || outside.Format < 1 || json.Compact(&body, outside.Backup) != nil {
		return nil, fmt.Errorf("is damaged: its %s is malformed or cut short", manifestName)
	}
	m := new(Manifest)
	if crc32.Checksum(body.Bytes(), transfer.Castagnoli) != outside.Sum || json.Unmarshal(body.Bytes(), m) != nil {
		return nil, fmt.Errorf("is damaged: its %s fails its checksum", manifestName)
	}
	return m, nil
}
