package transfer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/store"
)

// Send writes a frozen state, less what the client holds, and returns how many bytes that took.
// It releases each segment as soon as it can. If it fails, it tries to tell the client why.
func Send(ctx context.Context, to io.Writer, frozen *store.Frozen, request Request, sender Sender) (int64, error) {
	out := &partWriter{ctx: ctx, to: to, pacer: newPacer(frozen.Written)}
	header := Header{
		Version: Version, Sender: sender, Time: time.Now().UTC(),
		Group: frozen.Identity.Group, Index: frozen.Applied, Level: frozen.Level, Messages: frozen.Messages,
		Segments: plan(frozen, request.Held),
	}
	err := send(out, frozen, header)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		out.fail(err)
	}
	return out.sent, err
}

func send(out *partWriter, frozen *store.Frozen, header Header) error {
	if err := out.part(func(w io.Writer) error { return json.NewEncoder(w).Encode(header) }); err != nil {
		return err
	}
	if err := out.part(frozen.WriteImage); err != nil {
		return err
	}
	for _, s := range header.Segments {
		if s.From == s.Size {
			continue
		}
		if err := out.part(func(w io.Writer) error { return frozen.CopySegment(w, s.ID, s.From, s.Size) }); err != nil {
			if out.err == nil {
				frozen.ReportDamage(s.ID, err)
			}
			return err
		}
		frozen.Release(s.ID)
	}
	return nil
}

// plan says where to start in each segment, and releases those that the client holds whole.
func plan(frozen *store.Frozen, list []Held) []Segment {
	held := make(map[uint32]Held, len(list))
	for _, h := range list {
		held[h.ID] = h
	}
	segments := make([]Segment, len(frozen.Segments))
	checked := false
	for i, info := range slices.Backward(frozen.Segments) {
		segments[i] = Segment{ID: info.ID, Salt: info.Salt, Size: info.Size}
		h, found := held[info.ID]
		if !found || h.Salt != info.Salt || h.Size <= 0 || h.Size > info.Size {
			continue
		}
		// A broker that was put back to a snapshot of its volume goes on in the same file, with other
		// entries. Later files have new salts, so only the last one in common can differ.
		if info.Log && !checked {
			checked = true
			if !begins(frozen, h) {
				continue
			}
		}
		segments[i].From = h.Size
		if h.Size == info.Size {
			frozen.Release(info.ID)
		}
	}
	return segments
}

func begins(frozen *store.Frozen, h Held) bool {
	sum := crc32.New(Castagnoli)
	return frozen.CopySegment(sum, h.ID, 0, h.Size) == nil && sum.Sum32() == h.Sum
}

// partWriter makes a chunk of each write. Its first error sticks.
type partWriter struct {
	ctx   context.Context
	to    io.Writer
	pacer *pacer
	sum   uint32
	sent  int64
	err   error
}

func (p *partWriter) part(write func(io.Writer) error) error {
	p.sum = 0
	if err := cmp.Or(write(p), p.ctx.Err()); err != nil {
		return err
	}
	p.write(le.AppendUint32(make([]byte, 4), p.sum))
	return p.err
}

func (p *partWriter) Write(data []byte) (int, error) {
	if err := p.pacer.wait(p.ctx, len(data)); err != nil || len(data) == 0 {
		return 0, err
	}
	p.sum = crc32.Update(p.sum, Castagnoli, data)
	p.write(le.AppendUint32(nil, uint32(len(data))))
	p.write(data)
	if p.err != nil {
		return 0, p.err
	}
	return len(data), nil
}

func (p *partWriter) fail(cause error) {
	reason := []byte(cause.Error())
	p.write(bytes.Join([][]byte{le.AppendUint32(nil, failureBit|uint32(len(reason))), reason}, nil))
}

func (p *partWriter) write(data []byte) {
	if p.err == nil {
		_, p.err = p.to.Write(data)
		p.sent += int64(len(data))
	}
}
