package tail

import (
	"sync/atomic"

	"example.com/millrace/internal/pace"
)

// The states of a receipt.
const (
	inFlight int32 = iota
	acknowledged
	discarded
)

// A receipt records whether one batch was acknowledged. It uses no lock, since done may be
// called on any goroutine and must not block.
type receipt struct {
	state   atomic.Int32
	unsaved pace.Signal
}

func (r *receipt) done(err error) {
	if err == nil {
		r.state.Store(acknowledged)
	} else {
		r.state.Store(discarded)
	}
	r.unsaved.Send()
}

// A pendingBatch is a part of a stream that has been read, but is not known to be safe.
type pendingBatch struct {
	end     mark
	receipt *receipt
}

// An advance is a planned move of a read position.
type advance struct {
	stream *stream
	epoch  int // of the stream when the turn began
	to     mark
	after  []pendingBatch // of another stream, which must be safe before this move is
}

// commit applies the advances, and returns the receipt for their batch. If a stream was
// rewound or forgotten during the turn, it applies none and returns nil.
func (t *Follower) commit(advances ...advance) *receipt {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, a := range advances {
		if a.stream.epoch != a.epoch {
			return nil
		}
	}
	r := &receipt{unsaved: t.unsaved}
	for _, a := range advances {
		s := a.stream
		if len(s.pending) == 0 {
			t.unsafe.add(s)
		}
		for _, batch := range a.after {
			s.pending = append(s.pending, pendingBatch{s.read, batch.receipt})
		}
		t.bytesRead += a.to.Pos - s.read.Pos
		s.read, s.pending = a.to, append(s.pending, pendingBatch{a.to, r})
	}
	return r
}

// rollBack undoes the last commit, whose batch was not delivered.
func (t *Follower) rollBack(advances ...advance) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, a := range advances {
		if s := a.stream; s.epoch == a.epoch && len(s.pending) > 0 {
			t.rewind(s, len(s.pending)-1)
		}
	}
}

// rewind moves the read position of s back to the end of its first n pending batches.
func (t *Follower) rewind(s *stream, n int) {
	s.read, s.pending = s.safe, s.pending[:n]
	if n > 0 {
		s.read = s.pending[n-1].end
	}
	s.epoch++
	t.enqueue(s)
}

// collectAcks moves each safe position over the batches that are safe, in order.
// Streams that share a receipt move together, even if it changes during the first pass.
func (t *Follower) collectAcks() {
	for moved := true; moved; {
		moved = t.collectAcksOnce()
	}
}

func (t *Follower) collectAcksOnce() (moved bool) {
	for s := range t.unsafe {
		before := len(s.pending)
		for len(s.pending) > 0 && s.pending[0].receipt.state.Load() == acknowledged {
			s.safe, s.pending = s.pending[0].end, s.pending[1:]
			t.dirty.add(s)
			t.exportDue.Store(true)
		}
		if len(s.pending) > 0 && s.pending[0].receipt.state.Load() == discarded {
			t.rewind(s, 0)
		}
		moved = moved || len(s.pending) < before
		if len(s.pending) == 0 {
			s.pending = nil
			delete(t.unsafe, s)
			t.offerToClose(s.file)
		}
	}
	return moved
}
