package core

import (
	"strings"
	"unsafe"

	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// These are about what each kind of object takes in memory, less its names and arguments.
const (
	vhostSize    = 4 << 10
	userSize     = 512
	policySize   = 4 << 10
	exchangeSize = 512
	queueSize    = int64(unsafe.Sizeof(Queue{})+unsafe.Sizeof(queue.Queue{})+unsafe.Sizeof(queue.Settings{})) + 224
	bindingSize  = 440
	// topicWordSize is for each word of a topic binding's key after the first.
	topicWordSize = 272
)

// The store keeps each durable object in memory too, as JSON. So what a client writes in one is there twice.

// tableSize counts a table, and its copy in base64.
func tableSize(table wire.Table) (size int64) {
	for _, field := range table {
		size += 64 + 3*int64(len(field.Name)+len(field.Value.Data))
	}
	return size
}

// textSize counts names, and their copies with JSON's escapes.
func textSize(texts ...string) (size int64) {
	for _, text := range texts {
		size += 2 * int64(len(text))
		for _, r := range text {
			if r < ' ' || strings.ContainsRune("\"\\<>&\u2028\u2029", r) {
				size += int64(len(`\u0000`)) - 1
			}
		}
	}
	return size
}
