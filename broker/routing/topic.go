package routing

import (
	"bytes"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/wire"
)

// topic keeps its patterns in a trie of words, and matches by running the trie
// as an automaton: all the nodes that the key so far can reach advance together,
// a word at a time. Nothing backtracks, so a match costs at most one step per
// word and node, whatever the patterns are.
type topic[D Destination] struct {
	root topicNode
	// bound holds the destinations of the nodes where a pattern ends. Keeping
	// them here leaves nodes, and so Scratch, the same for every D.
	bound slots[*bag[D]]
	// hashes numbers the "#" nodes, which alone can be reached twice.
	hashes slots[struct{}]
}

type topicNode struct {
	words      map[string]*topicNode
	star, hash *topicNode
	boundID    int32 // in topic.bound, or none
	hashID     int32 // in topic.hashes, for a "#" node
}

const none = -1

func newTopic[D Destination]() *topic[D] { return &topic[D]{root: topicNode{boundID: none}} }

// patternWords splits a binding key. The empty key has no words, and "#.#" says no more than "#".
func patternWords(key string) []string {
	if key == "" {
		return nil
	}
	return slices.CompactFunc(strings.Split(key, "."), func(a, b string) bool { return a == "#" && b == "#" })
}

func (n *topicNode) child(word string) *topicNode {
	switch word {
	case "*":
		return n.star
	case "#":
		return n.hash
	}
	return n.words[word]
}

// setChild adds a child, or removes it when given nil.
func (n *topicNode) setChild(word string, child *topicNode) {
	switch {
	case word == "*":
		n.star = child
	case word == "#":
		n.hash = child
	case child == nil:
		delete(n.words, word)
		if len(n.words) == 0 {
			n.words = nil
		}
	case n.words == nil:
		n.words = map[string]*topicNode{word: child}
	default:
		n.words[word] = child
	}
}

func (n *topicNode) leaf() bool { return n.words == nil && n.star == nil && n.hash == nil }

func (r *topic[D]) Bind(key string, _ wire.Table, to D) error {
	n := &r.root
	for _, word := range patternWords(key) {
		child := n.child(word)
		if child == nil {
			child = &topicNode{boundID: none}
			if word == "#" {
				child.hashID = r.hashes.take(struct{}{})
			}
			n.setChild(word, child)
		}
		n = child
	}
	if n.boundID == none {
		n.boundID = r.bound.take(new(bag[D]))
	}
	r.bound.values[n.boundID].add(to)
	return nil
}

func (r *topic[D]) Unbind(key string, _ wire.Table, to D) { r.unbind(&r.root, patternWords(key), to) }

// unbind removes the binding that lies at words below n, and the nodes that only it needed.
func (r *topic[D]) unbind(n *topicNode, words []string, to D) {
	if len(words) == 0 {
		bound := r.bound.values[n.boundID]
		bound.remove(to)
		if bound.empty() {
			r.bound.release(n.boundID)
			n.boundID = none
		}
		return
	}
	child := n.child(words[0])
	r.unbind(child, words[1:], to)
	if child.leaf() && child.boundID == none {
		n.setChild(words[0], nil)
		if words[0] == "#" {
			r.hashes.release(child.hashID)
		}
	}
}

func (r *topic[D]) Match(m *Message, s *Scratch, out []D) []D {
	s.collected.reset(len(r.bound.values))
	for _, key := range m.Keys {
		r.walk(key, s)
		out = r.collect(s.here, s, out)
		out = r.collect(s.hashes, s, out)
	}
	return out
}

// collect lists a pattern's destinations once, however many of the message's keys match it.
func (r *topic[D]) collect(nodes []*topicNode, s *Scratch, out []D) []D {
	for _, n := range nodes {
		if n.boundID != none && s.collected.add(n.boundID) {
			out = append(out, r.bound.values[n.boundID].items...)
		}
	}
	return out
}

// walk leaves the nodes that match key in s.here and s.hashes. A "#" takes any
// number of words, so once reached it stays in s.hashes to the end.
func (r *topic[D]) walk(key []byte, s *Scratch) {
	s.seen.reset(len(r.hashes.values))
	s.next, s.hashes = s.next[:0], s.hashes[:0]
	s.enter(&r.root)
	for more := len(key) > 0; ; {
		s.here, s.next = s.next, s.here[:0]
		if !more || len(s.here)+len(s.hashes) == 0 {
			return
		}
		word := key
		if dot := bytes.IndexByte(key, '.'); dot >= 0 {
			word, key = key[:dot], key[dot+1:]
		} else {
			more = false
		}
		// A "#" that this word reaches must not also consume it, so these go first.
		s.advance(s.hashes, word)
		s.advance(s.here, word)
	}
}

func (s *Scratch) advance(nodes []*topicNode, word []byte) {
	for _, n := range nodes {
		if n.words != nil {
			if child := n.words[string(word)]; child != nil {
				s.enter(child)
			}
		}
		if n.star != nil {
			s.enter(n.star)
		}
	}
}

func (s *Scratch) enter(n *topicNode) {
	s.next = append(s.next, n)
	if n.hash != nil && s.seen.add(n.hash.hashID) {
		s.hashes = append(s.hashes, n.hash)
	}
}
