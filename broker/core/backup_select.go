package core

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/stream"
)

// splitKey returns the prefix of a key of the metadata, and the id after it if there is one.
func splitKey(key string) (prefix string, id uint64) {
	prefix = key[:strings.IndexByte(key, '/')+1]
	number, _, _ := strings.Cut(key[len(prefix):], "/")
	id, _ = strconv.ParseUint(number, 10, 64)
	return prefix, id
}

// SelectStored returns the part of a backup's metadata that a Restoration needs, and the ids of its
// queues and exchanges. It is for tools that read a log with no broker running. No password is in it.
func SelectStored(metadata map[string][]byte, s control.Selection) (selected map[string][]byte, ids map[uint64]bool, err error) {
	selected, ids = map[string][]byte{}, map[uint64]bool{}
	whole, hasVHost := s.Queue == "", false
	for key, value := range metadata {
		var stored struct {
			VHost, Name, Destination        string
			ToExchange, Transient, Deleting bool
		}
		prefix, id := splitKey(key)
		if storedKinds[prefix] == nil || json.Unmarshal(value, &stored) != nil {
			continue
		}
		wanted := stored.VHost == s.VHost && !stored.Transient
		switch prefix {
		case vhostPrefix:
			wanted = stored.Name == s.VHost && !stored.Deleting
			hasVHost = hasVHost || wanted
		case userPrefix:
			value = rightsIn(s.VHost, value)
			wanted = whole && value != nil
		case queuePrefix:
			wanted = wanted && (whole || stored.Name == s.Queue)
		case bindingPrefix:
			wanted = wanted && (whole || s.As == "" && !stored.ToExchange && stored.Destination == s.Queue)
		default:
			wanted = wanted && whole
		}
		if wanted {
			selected[key] = value
		}
		if wanted && (prefix == queuePrefix || prefix == exchangePrefix) {
			ids[id] = true
		}
	}
	for key, value := range metadata {
		if prefix, id := splitKey(key); prefix == stream.Prefix && ids[id] {
			selected[key] = value
		}
	}
	switch {
	case !hasVHost:
		return nil, nil, fmt.Errorf("it has no virtual host %q", s.VHost)
	case !whole && len(ids) == 0:
		return nil, nil, fmt.Errorf("it has no durable queue %q in virtual host %q", s.Queue, s.VHost)
	}
	return selected, ids, nil
}

// rightsIn returns a stored user with only its name and its rights in one virtual host, or nil if it has none.
func rightsIn(vhost string, value []byte) []byte {
	var stored storedUser
	if json.Unmarshal(value, &stored) != nil {
		return nil
	}
	user := auth.User{
		Name:             stored.Name,
		Permissions:      slices.DeleteFunc(stored.Permissions, func(p control.Permission) bool { return p.VHost != vhost || p.Subscriber != "" }),
		TopicPermissions: slices.DeleteFunc(stored.TopicPermissions, func(p control.TopicPermission) bool { return p.VHost != vhost }),
	}
	if len(user.Permissions) == 0 {
		return nil
	}
	value, _ = json.Marshal(user) //nolint:errchkjson // It holds only strings.
	return value
}
