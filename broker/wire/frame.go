// Package wire is the AMQP 0-9-1 codec: frames, methods, field tables and
// message properties. It parses in place and appends to the caller's buffers.
package wire

import "encoding/binary"

// ProtocolHeader opens a connection.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// FrameType says what a frame carries.
type FrameType byte

// The frame types.
const (
	FrameMethod    FrameType = 1
	FrameHeader    FrameType = 2
	FrameBody      FrameType = 3
	FrameHeartbeat FrameType = 8
)

const (
	// FramePrefix is the size of a frame's type, channel and length.
	FramePrefix = 7
	// FrameOverhead is what a frame adds to its payload.
	FrameOverhead = FramePrefix + 1
	// FrameEnd is the last byte of every frame.
	FrameEnd = 0xCE
	// MinFrameMax is the least frame size that peers may agree on.
	MinFrameMax = 4096

	classBasic = 60
)

// Frame is one frame. Its payload points into the buffer that it was parsed from.
type Frame struct {
	Type    FrameType
	Channel uint16
	Payload []byte
}

// ParseFrame parses the frame at the start of data and returns its whole size.
// If that is more than len(data), the frame is incomplete and needs that much.
func ParseFrame(data []byte, maxPayload int) (Frame, int, error) {
	if len(data) < FramePrefix {
		return Frame{}, FrameOverhead, nil
	}
	length := binary.BigEndian.Uint32(data[3:])
	if uint64(length) > uint64(maxPayload) {
		return Frame{}, 0, Errorf(FrameError, "type %d, all octets = <<>>: {frame_too_large,%d,%d}", data[0], length, maxPayload)
	}
	size := int(length) + FrameOverhead
	if len(data) < size {
		return Frame{}, size, nil
	}
	if data[size-1] != FrameEnd {
		return Frame{}, 0, Errorf(FrameError, "type %d: {invalid_frame_end_marker,%d}", data[0], data[size-1])
	}
	return Frame{FrameType(data[0]), binary.BigEndian.Uint16(data[1:]), data[FramePrefix : size-1]}, size, nil
}

// AppendFramePrefix starts a frame whose payload has the given size.
func AppendFramePrefix(dst []byte, kind FrameType, channel uint16, size int) []byte {
	return append(dst, byte(kind), byte(channel>>8), byte(channel), byte(size>>24), byte(size>>16), byte(size>>8), byte(size))
}

// AppendFrame appends a whole frame.
func AppendFrame(dst []byte, kind FrameType, channel uint16, payload []byte) []byte {
	return append(append(AppendFramePrefix(dst, kind, channel, len(payload)), payload...), FrameEnd)
}

// ParseContentHeader splits the payload of a header frame. It does not validate the properties.
func ParseContentHeader(payload []byte) (bodySize uint64, properties Properties, err error) {
	if len(payload) < 14 {
		return 0, nil, Errorf(FrameError, "content header of %d bytes is too short", len(payload))
	}
	if class := binary.BigEndian.Uint16(payload); class != classBasic {
		return 0, nil, Errorf(UnexpectedFrame, "expected content header for class 60, got one for class %d instead", class)
	}
	return binary.BigEndian.Uint64(payload[4:]), payload[12:], nil
}

// AppendContentHeader appends a header frame.
func AppendContentHeader(dst []byte, channel uint16, bodySize int, properties Properties) []byte {
	dst = AppendFramePrefix(dst, FrameHeader, channel, 12+len(properties))
	dst = binary.BigEndian.AppendUint64(append(dst, 0, classBasic, 0, 0), uint64(bodySize))
	return append(append(dst, properties...), FrameEnd)
}
