//go:build soak && linux

package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

var lineText = bytes.Repeat([]byte("GET /catalogue/item 200 "), 20)

// A stream is the numbered lines of one sender. Failover reorders them.
type stream struct {
	name string
	sent atomic.Int64 // acknowledged by the producer, or written to the file

	mu         sync.Mutex
	contiguous int64          // every line below this has arrived
	ahead      map[int64]bool // later lines that have also arrived
	duplicates int64
}

func (s *stream) appendLine(dst []byte, n int64) []byte {
	return fmt.Appendf(dst, "%s %d %s.", s.name, n, lineText[:n*7%int64(len(lineText))])
}

func (s *stream) arrive(n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n < s.contiguous || s.ahead[n] {
		s.duplicates++
		return
	}
	s.ahead[n] = true
	for s.ahead[s.contiguous] {
		delete(s.ahead, s.contiguous)
		s.contiguous++
	}
	if len(s.ahead) == 0 {
		s.ahead = map[int64]bool{} // a map never shrinks, which would look like a leak
	}
}

func (s *stream) progress() (contiguous, duplicates int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.contiguous, s.duplicates
}

// A ledger records the lines that reach the end of the pipeline. Add its streams before any event arrives.
type ledger struct {
	streams   map[string]*stream
	corrupted atomic.Pointer[string] // a line that nobody sent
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
			want = s.appendLine(want[:0], int64(n))
			if bytes.Equal(want, e.Body) {
				s.arrive(int64(n))
				continue
			}
		}
		l.corrupted.CompareAndSwap(nil, new(string(e.Body)))
	}
	return nil
}

var (
	errCorrupted = errors.New("a line was corrupted")
	errMissing   = errors.New("a line is missing")
)

// verify fails unless all that was sent has arrived unchanged.
func (l *ledger) verify() error {
	if line := l.corrupted.Load(); line != nil {
		return fmt.Errorf("%w: %q", errCorrupted, *line)
	}
	for _, s := range l.streams {
		if contiguous, _ := s.progress(); contiguous < s.sent.Load() {
			return fmt.Errorf("%w: %s, line %d of %d", errMissing, s.name, contiguous, s.sent.Load())
		}
	}
	return nil
}

func TestTheLedgerFindsLossAndCorruption(t *testing.T) {
	var l ledger
	s := l.add("app")
	s.sent.Store(3)
	deliver := func(body []byte) { require.NoError(t, l.HandleEvents(t.Context(), []event.Event{{Body: body}})) }
	for _, n := range []int64{2, 0, 2} {
		deliver(s.appendLine(nil, n))
	}
	require.ErrorIs(t, l.verify(), errMissing)
	deliver(s.appendLine(nil, 1))
	require.NoError(t, l.verify())
	deliver(s.appendLine(nil, 2)[:8])
	require.ErrorIs(t, l.verify(), errCorrupted)
}
