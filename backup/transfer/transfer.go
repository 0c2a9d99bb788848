// Package transfer is how a backup travels from a member to whoever stores it.
//
// The client posts a Request, which says what it already holds. The answer is a run of parts:
// a Header in JSON, the image, and then the new bytes of each segment that has any. A part is
//
//	chunks     length (4) | bytes
//	its end    0 (4) | CRC-32C of the bytes (4)
//
// with little-endian numbers. A sender that gives up sets the top bit of a length, and that chunk says why.
package transfer

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"github.com/warren-mq/warren/broker/journal"
)

// Version is that of this protocol.
const Version = 1

// MaxRequestSize is enough for some terabytes of segments.
const MaxRequestSize = 8 << 20

const (
	maxHeaderSize = 64 << 20
	failureBit    = 1 << 31
)

// Castagnoli is the table of every checksum in a backup.
var Castagnoli = crc32.MakeTable(crc32.Castagnoli)

var le = binary.LittleEndian

// Request says which bytes need not be sent.
type Request struct {
	Held []Held `json:"held"`
}

// Held is the beginning of a segment.
type Held struct {
	ID   uint32 `json:"id"`
	Salt uint32 `json:"salt"`
	Size int64  `json:"size"`
	// Sum is the checksum of all those bytes.
	Sum uint32 `json:"sum"`
}

// Sender describes the member.
type Sender struct {
	Address  string `json:"address"`
	Version  string `json:"version"`
	Follower bool   `json:"follower"`
}

// Header says what follows.
type Header struct {
	Version  int           `json:"version"`
	Sender   Sender        `json:"sender"`
	Group    string        `json:"group"`
	Index    uint64        `json:"index"`
	Level    journal.Level `json:"level"`
	Time     time.Time     `json:"time"`
	Messages int64         `json:"messages"`
	Segments []Segment     `json:"segments"`
}

// Segment is a file that the image points into. The bytes before From are those that the client holds.
type Segment struct {
	ID   uint32 `json:"id"`
	Salt uint32 `json:"salt"`
	From int64  `json:"from"`
	Size int64  `json:"size"`
}

// Receiver reads what Send writes.
type Receiver struct {
	Header Header
	in     *bufio.Reader
}

// Receive reads the header.
func Receive(from io.Reader) (*Receiver, error) {
	r := &Receiver{in: bufio.NewReader(from)}
	text, err := io.ReadAll(io.LimitReader(r.Next(), maxHeaderSize))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &r.Header); err != nil {
		return nil, fmt.Errorf("the answer is not a backup: %w", err)
	}
	if r.Header.Version > Version {
		return nil, fmt.Errorf("the broker, %s, is newer than this program", r.Header.Sender.Version)
	}
	return r, nil
}

// Next returns a part, which must be read to its end before the next. It ends with io.EOF only if it is whole.
func (r *Receiver) Next() io.Reader { return &partReader{in: r.in} }

type partReader struct {
	in   *bufio.Reader
	left uint32 // of the chunk
	sum  uint32
	err  error
}

func (p *partReader) Read(buffer []byte) (int, error) {
	if p.left == 0 && p.err == nil {
		p.err = p.nextChunk()
	}
	if p.err != nil {
		return 0, p.err
	}
	n, err := io.ReadFull(p.in, buffer[:min(len(buffer), int(p.left))])
	p.left -= uint32(n)
	p.sum, p.err = crc32.Update(p.sum, Castagnoli, buffer[:n]), cutShort(err)
	return n, p.err
}

func (p *partReader) nextChunk() error {
	length, err := p.number()
	switch {
	case err != nil:
		return err
	case length&failureBit != 0:
		reason, _ := io.ReadAll(io.LimitReader(p.in, int64(min(length&^failureBit, 4<<10))))
		return fmt.Errorf("the broker gave up: %q", reason)
	case length > 0:
		p.left = length
		return nil
	}
	sum, err := p.number()
	if err != nil {
		return err
	} else if sum != p.sum {
		return errors.New("the backup was damaged on its way from the broker")
	}
	return io.EOF
}

func (p *partReader) number() (uint32, error) {
	var number [4]byte
	_, err := io.ReadFull(p.in, number[:])
	return le.Uint32(number[:]), cutShort(err)
}

// cutShort does not wrap its cause, which could pass for the end of a part.
func cutShort(cause error) error {
	if cause == nil {
		return nil
	}
	return errors.New("the broker stopped sending, and its log may say why: " + cause.Error())
}
