package control

import (
	"encoding/binary"
	"errors"
)

const (
	// MovedCapability is among the capabilities of a broker that understands MovedHeader.
	MovedCapability = "warren_moved_messages"
	// MovedHeader marks a message that comes from another queue. It holds an encoded Origin, and the broker removes it.
	MovedHeader = "x-warren-moved"
	// MovedUserHeader holds the user_id of a moved message, where its mover may not claim that user.
	MovedUserHeader = "x-moved-user-id"
)

// MovedID identifies a moved message in its destination. The zero value is none.
type MovedID [16]byte

// Origin is what a mover says of a message. Moved messages are published with confirms.
//
// Once the broker has refused or returned one, it refuses those that follow on the
// connection until one says Restart. So none overtakes another.
type Origin struct {
	// ID is remembered by each queue that takes the message.
	ID MovedID
	// Forget is an earlier ID that has turned out to fit more than one message.
	Forget MovedID
	// MayRepeat asks a queue that remembers ID to confirm the message without adding it.
	MayRepeat bool
	// Restart says that the mover has had the answers to all that it sent before.
	Restart bool
	// FromStream says that the message has its offset in x-stream-offset. A stream takes each such
	// offset once, and keeps it unless its own offsets have passed that.
	FromStream bool
	// KeepAddress puts the message in the one queue that its routing key names, and
	// gives it Exchange and RoutingKey there. It is published to the default exchange.
	KeepAddress          bool
	Exchange, RoutingKey string
	UserID               string
}

// The encoding is a byte of flags, the two ids, and the three texts, each after its length as a varint.
const (
	flagMayRepeat = 1 << iota
	flagRestart
	flagKeepAddress
	flagFromStream
	knownFlags = flagFromStream<<1 - 1
)

// Append adds the encoded origin to dst.
func (o *Origin) Append(dst []byte) []byte {
	var flags byte
	for bit, set := range [...]bool{o.MayRepeat, o.Restart, o.KeepAddress, o.FromStream} {
		if set {
			flags |= 1 << bit
		}
	}
	dst = append(append(append(dst, flags), o.ID[:]...), o.Forget[:]...)
	for _, text := range [...]string{o.Exchange, o.RoutingKey, o.UserID} {
		dst = append(binary.AppendUvarint(dst, uint64(len(text))), text...)
	}
	return dst
}

var errOrigin = errors.New("the header " + MovedHeader + " is malformed")

// ParseOrigin decodes what Append wrote.
func ParseOrigin(data []byte) (Origin, error) {
	const idSize, maxText = len(MovedID{}), 255
	if len(data) < 1+2*idSize || data[0] > knownFlags {
		return Origin{}, errOrigin
	}
	o := Origin{
		ID: MovedID(data[1:]), Forget: MovedID(data[1+idSize:]),
		MayRepeat: data[0]&flagMayRepeat != 0, Restart: data[0]&flagRestart != 0, KeepAddress: data[0]&flagKeepAddress != 0,
		FromStream: data[0]&flagFromStream != 0,
	}
	data = data[1+2*idSize:]
	var texts [3]string
	for i := range texts {
		size, n := binary.Uvarint(data)
		if n <= 0 || size > maxText || int(size) > len(data)-n {
			return Origin{}, errOrigin
		}
		texts[i], data = string(data[n:n+int(size)]), data[n+int(size):]
	}
	o.Exchange, o.RoutingKey, o.UserID = texts[0], texts[1], texts[2]
	return o, nil
}
