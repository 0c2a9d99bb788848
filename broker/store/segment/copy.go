package segment

import (
	"bufio"
	"io"
)

// Copy writes the bytes between two offsets as they are, and verifies them. Both offsets are at
// the start of a frame or at an end of the file. After an error, what was written may be bad.
func (f *File) Copy(to io.Writer, from, end int64) error {
	in := bufio.NewReaderSize(io.TeeReader(io.NewSectionReader(f.reader, from, end-from), to), readAhead)
	frames := &Decoder{in: in, path: f.path, salt: f.salt, offset: from}
	var err error
	if from == 0 {
		frames, err = NewDecoder(in, f.path)
	}
	for err == nil && frames.Offset() < end {
		err = frames.skip()
	}
	return err
}
