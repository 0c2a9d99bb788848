package core

import (
	"errors"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/transient"
)

const (
	spoolPiece = 32 << 10
	// firstSpoolID is above the id of any queue, so that spools can share the scratch files with them.
	firstSpoolID = uint64(transient.FirstLocalLane >> 8)
)

// Spool keeps bytes on disk until a slow client has taken them.
type Spool struct {
	session      *Session
	id           uint64
	size         budget.Size
	read, pieces uint64
	piece        []byte
}

// Spool copies the parts to the scratch files.
func (s *Session) Spool(parts [][]byte) *Spool {
	spool := &Spool{session: s, id: firstSpoolID + s.broker.spools.Add(1)}
	var batch journal.Batch
	for _, part := range parts {
		for len(part) > 0 {
			piece := part[:min(len(part), spoolPiece)]
			part = part[len(piece):]
			spool.pieces++
			spool.size.Whole += int64(len(piece))
			batch.Put(piece, 0, journal.Placement{Lane: spool.lane(), Seq: spool.pieces})
		}
		s.broker.config.Scratch.Apply(&batch)
		batch.Data = batch.Data[:0]
		s.broker.config.Scratch.Throttle(s.broker.closed)
	}
	spool.size.Shared = spool.size.Whole
	s.vhost.account.Store(spool.id, budget.Size{}, spool.size)
	s.vhost.account.Spend(spool.size.Whole, spool.size.Whole)
	return spool
}

func (s *Spool) lane() journal.LaneID { return queue.Lane(s.id, 0) }

// Next returns the next piece, which is valid until the next call, or nil at the end.
func (s *Spool) Next() ([]byte, error) {
	if s.read == s.pieces {
		return nil, nil
	}
	s.read++
	s.piece = s.piece[:0]
	err := s.session.broker.config.Scratch.Read(s.lane(), s.read, s.read, func(_ uint64, payload []byte) bool {
		s.piece = append(s.piece, payload...)
		return false
	})
	if err == nil && len(s.piece) == 0 {
		err = errors.New("a scratch file is damaged")
	}
	return s.piece, err
}

// Close frees the room on disk.
func (s *Spool) Close() {
	var batch journal.Batch
	batch.Drop(s.lane())
	s.session.broker.config.Scratch.Apply(&batch)
	s.session.vhost.account.Store(s.id, s.size, budget.Size{})
}
