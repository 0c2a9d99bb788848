package wire

import "encoding/binary"

// The methods that pass once per message. They are read and written in place
// here, where the others become structs.
const (
	IDBasicPublish MethodID = classBasic<<16 | 40
	IDBasicDeliver MethodID = classBasic<<16 | 60
	IDBasicAck     MethodID = classBasic<<16 | 80
	IDBasicReject  MethodID = classBasic<<16 | 90
	IDBasicNack    MethodID = classBasic<<16 | 120
)

// Address is an exchange name and a routing key, as two short strings.
type Address []byte

// NewAddress joins an exchange name and a key of at most MaxShortString bytes each.
func NewAddress(exchange, key string) Address {
	return appendShort(appendShort(make([]byte, 0, len(exchange)+len(key)+2), exchange), key)
}

// Exchange returns the exchange name in place.
func (a Address) Exchange() []byte { return a[1 : 1+int(a[0])] }

// RoutingKey returns the key in place.
func (a Address) RoutingKey() []byte { return a[2+int(a[0]):] }

// Publish is basic.publish.
type Publish struct {
	Address              Address
	Mandatory, Immediate bool
}

// ParsePublish reads the arguments of basic.publish in place.
func ParsePublish(arguments []byte) (Publish, error) {
	_, rest, _ := cutShort(arguments[min(2, len(arguments)):])
	_, rest, _ = cutShort(rest)
	if len(rest) != 1 {
		return Publish{}, malformed(IDBasicPublish)
	}
	return Publish{arguments[2 : len(arguments)-1], rest[0]&1 != 0, rest[0]&2 != 0}, nil
}

// Settlement is basic.ack, basic.nack or basic.reject.
type Settlement struct {
	Method            MethodID
	Tag               uint64
	Multiple, Requeue bool
}

// ParseSettlement reads the arguments of basic.ack, basic.nack or basic.reject.
func ParseSettlement(id MethodID, arguments []byte) (Settlement, error) {
	if len(arguments) != 9 {
		return Settlement{}, malformed(id)
	}
	flags := arguments[8]
	if id == IDBasicReject {
		flags <<= 1 // it has no "multiple" bit
	}
	return Settlement{id, binary.BigEndian.Uint64(arguments), flags&1 != 0, id != IDBasicAck && flags&2 != 0}, nil
}

// AppendConfirm appends a basic.ack or basic.nack frame.
func AppendConfirm(dst []byte, channel uint16, id MethodID, tag uint64, multiple bool) []byte {
	dst = binary.BigEndian.AppendUint32(AppendFramePrefix(dst, FrameMethod, channel, 13), uint32(id))
	return append(binary.BigEndian.AppendUint64(dst, tag), bit(multiple), FrameEnd)
}

// AppendDeliver appends a basic.deliver frame.
func AppendDeliver(dst []byte, channel uint16, consumerTag string, tag uint64, redelivered bool, address Address) []byte {
	dst = AppendFramePrefix(dst, FrameMethod, channel, 14+len(consumerTag)+len(address))
	dst = appendShort(binary.BigEndian.AppendUint32(dst, uint32(IDBasicDeliver)), consumerTag)
	dst = append(binary.BigEndian.AppendUint64(dst, tag), bit(redelivered))
	return append(append(dst, address...), FrameEnd)
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}
