// Package segment reads and writes the one file format of the store: a header,
// then checksummed frames. Log segments, checkpoints and snapshots all use it.
//
// Numbers are little-endian, and sums are CRC-32C. The header, whose layout no
// later version may change, is
//
//	"warren" (6) | version (2) | salt (4) | sum of those (4)
//
// and a frame is
//
//	head sum (4) | body sum (4) | body length (4) | synced (4) | kind (1) | body
//
// The head sum covers the rest of the head, and starts from the file's random
// salt plus the frame's offset. So a frame is valid only where it was written: a
// message body cannot pose as one, and nor can a block of some older file.
//
// Synced is how much of the file was durable when the frame was written. That
// tells a torn tail from damage: a bad frame is damage if a later one says that
// it had been synced.
package segment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"

	"github.com/warren-mq/warren/broker/internal/buffers"
)

const (
	// HeaderSize is the offset of a file's first frame.
	HeaderSize = 16
	// HeadSize is what a frame adds to its body.
	HeadSize = 17
	// MaxBody is the largest body of a frame.
	MaxBody = 1 << 30

	magic = "warren"
	// Bodies of this size and over are written from where they are, not copied.
	directSize = 32 << 10
)

// Format is the version in a file's header. A program refuses a file of a later one than it knows.
type Format uint16

// The formats.
const (
	FirstFormat  Format = 1
	LatestFormat Format = 2
)

// Kind says what a frame holds. Zero is never used, so zeros are never a frame.
type Kind byte

// Frame is one decoded frame.
type Frame struct {
	Kind   Kind
	Offset int64 // of its head
	Synced int64
	Body   []byte
}

// ErrNewer reports a file that a later version of the program wrote.
var ErrNewer = errors.New("written by a newer Warren")

// ErrDamaged is what every DamageError wraps.
var ErrDamaged = errors.New("stored data is damaged")

// DamageError reports stored bytes that are not as they were written.
type DamageError struct {
	Path   string
	Offset int64
	Reason string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at offset %d: %s", e.Path, e.Offset, e.Reason)
}

func (e *DamageError) Unwrap() error { return ErrDamaged }

// IsDamage reports whether err is or wraps a DamageError.
func IsDamage(err error) bool { return errors.Is(err, ErrDamaged) }

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Sum is the checksum used throughout the store.
func Sum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func headSum(head []byte, salt uint32, offset int64) uint32 {
	return crc32.Update(salt+uint32(offset), castagnoli, head[4:HeadSize])
}

func validHead(head []byte, salt uint32, offset int64) bool {
	return head[16] != 0 && le.Uint32(head[8:]) <= MaxBody && le.Uint32(head) == headSum(head, salt, offset)
}

// Encoder writes frames. Its first error sticks.
type Encoder struct {
	out            io.Writer
	salt           uint32
	offset, synced int64
	buffer         []byte
	err            error
}

// NewEncoder starts a file or stream, under a new salt.
func NewEncoder(out io.Writer, format Format) *Encoder {
	e := &Encoder{out: out, salt: rand.Uint32(), offset: HeaderSize}
	header := le.AppendUint32(le.AppendUint16([]byte(magic), uint16(format)), e.salt)
	e.buffer = le.AppendUint32(header, Sum(header))
	return e
}

// Offset is where the next frame will start.
func (e *Encoder) Offset() int64 { return e.offset }

// Add writes a frame whose body is prefix and then data. It may wait in a
// buffer until Flush.
func (e *Encoder) Add(kind Kind, prefix, data []byte) {
	length := len(prefix) + len(data)
	if length > MaxBody && e.err == nil {
		e.err = fmt.Errorf("a frame of %d bytes is over the limit of %d", length, MaxBody)
	}
	start := len(e.buffer)
	e.buffer = append(append(e.buffer, make([]byte, HeadSize)...), prefix...)
	head := e.buffer[start:]
	le.PutUint32(head[4:], crc32.Update(Sum(head[HeadSize:]), castagnoli, data))
	le.PutUint32(head[8:], uint32(length))
	le.PutUint32(head[12:], uint32(e.synced))
	head[16] = byte(kind)
	le.PutUint32(head, headSum(head, e.salt, e.offset))
	e.offset += HeadSize + int64(length)

	if len(data) >= directSize {
		e.drain()
		e.write(data)
		return
	}
	e.buffer = append(e.buffer, data...)
	if len(e.buffer) >= 2*directSize {
		e.drain()
	}
}

// Err is the first error met.
func (e *Encoder) Err() error { return e.err }

// Flush writes what is buffered, and returns the first error met.
func (e *Encoder) Flush() error {
	e.drain()
	return e.err
}

func (e *Encoder) drain() {
	e.write(e.buffer)
	e.buffer = e.buffer[:0]
}

func (e *Encoder) write(data []byte) {
	if e.err == nil && len(data) > 0 {
		_, e.err = e.out.Write(data)
	}
}

// Decoder reads frames, and never a byte past the last one asked for.
type Decoder struct {
	in     io.Reader
	path   string
	format Format
	salt   uint32
	offset int64
	head   [HeadSize]byte
	body   []byte
}

// NewDecoder reads the header of a file or stream, which errors will call path.
func NewDecoder(in io.Reader, path string) (*Decoder, error) {
	d := &Decoder{in: in, path: path}
	header := d.head[:HeaderSize]
	if err := d.fill(header); err != nil {
		return nil, err
	}
	if string(header[:len(magic)]) != magic || le.Uint32(header[12:]) != Sum(header[:12]) {
		return nil, d.damage("the header is not valid")
	}
	d.format = Format(le.Uint16(header[6:]))
	if d.format > LatestFormat {
		return nil, fmt.Errorf("%s was %w, in format %d; this one reads up to %d", path, ErrNewer, d.format, LatestFormat)
	}
	d.salt, d.offset = le.Uint32(header[8:]), HeaderSize
	return d, nil
}

// Offset is where the next frame starts, or where the bad one did.
func (d *Decoder) Offset() int64 { return d.offset }

// Next reads a frame, whose body is valid until the next call. The caller knows
// when to stop: running out of bytes is a DamageError like any other.
func (d *Decoder) Next() (Frame, error) {
	head := d.head[:]
	length, err := d.readHead()
	if err != nil {
		return Frame{}, err
	}
	d.body = buffers.Grow(d.body[:0], length)[:length]
	if err := d.fill(d.body); err != nil {
		return Frame{}, err
	}
	if Sum(d.body) != le.Uint32(head[4:]) {
		return Frame{}, d.damage("a frame's body fails its checksum")
	}
	frame := Frame{Kind: Kind(head[16]), Offset: d.offset, Synced: int64(le.Uint32(head[12:])), Body: d.body}
	d.offset += HeadSize + int64(length)
	return frame, nil
}

// readHead returns the length of the body that follows.
func (d *Decoder) readHead() (int, error) {
	if err := d.fill(d.head[:]); err != nil {
		return 0, err
	}
	if !validHead(d.head[:], d.salt, d.offset) {
		return 0, d.damage("a frame's head fails its checksum")
	}
	return int(le.Uint32(d.head[8:])), nil
}

// skip verifies a frame a piece at a time, so that a large one takes no memory.
func (d *Decoder) skip() error {
	length, err := d.readHead()
	if err != nil {
		return err
	}
	if cap(d.body) < directSize {
		d.body = make([]byte, directSize)
	}
	var sum uint32
	for left := length; left > 0; left -= directSize {
		piece := d.body[:min(left, directSize)]
		if err := d.fill(piece); err != nil {
			return err
		}
		sum = crc32.Update(sum, castagnoli, piece)
	}
	if sum != le.Uint32(d.head[4:]) {
		return d.damage("a frame's body fails its checksum")
	}
	d.offset += HeadSize + int64(length)
	return nil
}

func (d *Decoder) fill(buffer []byte) error {
	_, err := io.ReadFull(d.in, buffer)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return d.damage("it ends early")
	}
	if errors.Is(err, fs.ErrNotExist) {
		return d.damage("the file is missing")
	}
	return err
}

func (d *Decoder) damage(reason string) error {
	return &DamageError{Path: d.path, Offset: d.offset, Reason: reason}
}
