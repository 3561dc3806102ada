//go:build soak && linux

package soak

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

var filler = bytes.Repeat([]byte("GET /catalogue/item 200 "), 20)

// A stream is the numbered lines of one sender. Failover reorders them.
type stream struct {
	name string
	sent atomic.Int64 // acknowledged by the producer, or written to the file

	mu      sync.Mutex
	whole   int64          // every line below this has arrived
	ahead   map[int64]bool // and so have these
	repeats int64
}

func (s *stream) appendLine(dst []byte, n int64) []byte {
	return fmt.Appendf(dst, "%s %d %s.", s.name, n, filler[:n*7%int64(len(filler))])
}

func (s *stream) arrive(n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n < s.whole || s.ahead[n] {
		s.repeats++
		return
	}
	for s.ahead[n] = true; s.ahead[s.whole]; s.whole++ {
		delete(s.ahead, s.whole)
	}
	if len(s.ahead) == 0 {
		s.ahead = map[int64]bool{} // a map never shrinks, which would look like a leak
	}
}

func (s *stream) progress() (whole, repeats int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.whole, s.repeats
}

// A ledger is the end of the pipeline. Its streams are added before any event comes.
type ledger struct {
	streams map[string]*stream
	changed atomic.Pointer[string] // a line that nobody sent
}

func (l *ledger) add(name string) *stream {
	if l.streams == nil {
		l.streams = map[string]*stream{}
	}
	l.streams[name] = &stream{name: name, ahead: map[int64]bool{}}
	return l.streams[name]
}

func (l *ledger) HandleEvents(_ context.Context, events []event.Event) error {
	var want []byte
	for _, e := range events {
		name, rest, _ := bytes.Cut(e.Body, []byte(" "))
		number, _, _ := bytes.Cut(rest, []byte(" "))
		n, err := strconv.ParseUint(string(number), 10, 48)
		if s := l.streams[string(name)]; s != nil && err == nil {
			if want = s.appendLine(want[:0], int64(n)); bytes.Equal(want, e.Body) {
				s.arrive(int64(n))
				continue
			}
		}
		l.changed.CompareAndSwap(nil, new(string(e.Body)))
	}
	return nil
}

// balance fails unless all that was sent has arrived unchanged.
func (l *ledger) balance() error {
	if line := l.changed.Load(); line != nil {
		return fmt.Errorf("a line was changed: %q", *line)
	}
	for _, s := range l.streams {
		if whole, _ := s.progress(); whole < s.sent.Load() {
			return fmt.Errorf("%s: line %d of %d is missing", s.name, whole, s.sent.Load())
		}
	}
	return nil
}

func TestTheLedgerFindsLossAndChange(t *testing.T) {
	var l ledger
	s := l.add("app")
	s.sent.Store(3)
	deliver := func(body []byte) { require.NoError(t, l.HandleEvents(t.Context(), []event.Event{{Body: body}})) }
	for _, n := range []int64{2, 0, 2} {
		deliver(s.appendLine(nil, n))
	}
	require.EqualError(t, l.balance(), "app: line 1 of 3 is missing")
	deliver(s.appendLine(nil, 1))
	require.NoError(t, l.balance())
	deliver(s.appendLine(nil, 2)[:8])
	require.ErrorContains(t, l.balance(), "changed")
}
