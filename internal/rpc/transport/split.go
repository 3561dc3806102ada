package transport

import (
	"errors"
	"slices"

	"example.com/millrace/internal/rpc/batchsize"
)

// settle gives calls that were sent together their outcome. Merged calls that
// were rejected are halved, so that one bad event fails only its own caller.
// It returns an error if more calls would fail too: the channel is full, or the
// connection is lost.
func (s *slot) settle(calls []*call, err error) error {
	if len(calls) == 1 || !errors.Is(err, ErrRejected) || s.conn == nil {
		finish(calls, err)
		if s.conn != nil {
			return nil
		}
		return err
	}
	first, second := calls[:len(calls)/2], calls[len(calls)/2:]
	firstErr := s.exchange(first)
	secondErr := firstErr
	if s.conn != nil {
		secondErr = s.exchange(second)
	}
	if firstErr == nil && secondErr == nil {
		s.pool.mergeFewerThan(len(calls))
	}
	switch {
	case !errors.Is(firstErr, ErrRejected):
		finish(first, firstErr)
		return s.settle(second, secondErr)
	case !errors.Is(secondErr, ErrRejected):
		finish(second, secondErr)
		return s.settle(first, firstErr)
	case len(first) == 1:
		finish(calls, err)
		return err
	default:
		return s.settleInPieces(calls)
	}
}

// settleInPieces follows the rejection of both halves of calls. An agent answers
// alike when its channel is full and when a batch is over its
// transactionCapacity, so one event goes alone to tell which.
func (s *slot) settleInPieces(calls []*call) error {
	err := s.exchange(calls[:1])
	finish(calls[:1], err)
	if err == nil {
		s.pool.mergeFewerThan(len(calls) / 2)
	}
	for piece := range slices.Chunk(calls[1:], len(calls)/4) {
		if err == nil {
			err = s.settle(piece, s.exchange(piece))
		} else {
			finish(piece, err)
		}
	}
	return err
}

// mergeFewerThan notes that the agent has room, and yet rejects batches of n.
func (p *Pool) mergeFewerThan(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for verdict := batchsize.Retry; verdict == batchsize.Retry; { // the limit cannot know that the channel has room
		verdict = p.merge.Rejected(n)
	}
}
