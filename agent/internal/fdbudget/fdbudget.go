// Package fdbudget divides up the file descriptors that an agent's sources keep
// open, so that enough are left for channels, sinks and monitoring.
//
// A source calls [Process] and [Budget.Join] when it opens. A descriptor that it
// holds only for a moment, as to list a directory, need not be counted.
package fdbudget

import (
	"math"
	"sync"
)

const (
	// minReserve is how many descriptors the rest of a small agent needs.
	minReserve = 48
	// maxSize bounds the kernel's memory where the limit is very high.
	maxSize = 16384
)

// Process returns the budget of this process, which follows from its limit on
// open files.
var Process = sync.OnceValue(func() *Budget { return New(sizeFor(openFileLimit())) })

// sizeFor leaves at least half of limit to the rest of the process.
func sizeFor(limit uint64) int {
	half := int(min(limit/2, maxSize))
	return max(1, min(half, 2*half-minReserve))
}

// Sockets returns a further budget, for connections to use before [Process]. Unlike
// files, they cannot be closed and reopened, so they get every descriptor that can be spared.
var Sockets = sync.OnceValue(func() *Budget { return New(socketsFor(openFileLimit())) })

// socketsFor leaves an eighth of limit to the rest of the process.
func socketsFor(limit uint64) int {
	all := int(min(limit, math.MaxInt32))
	return max(0, all-sizeFor(limit)-max(all/8, minReserve))
}

// A Budget is a number of descriptors. It is safe for concurrent use, as are its shares.
type Budget struct {
	size int

	mu     sync.Mutex // also guards the fields of each Share
	used   int
	shares map[*Share]struct{}
}

// New returns a budget of size descriptors.
func New(size int) *Budget {
	return &Budget{size: size, shares: map[*Share]struct{}{}}
}

// Join returns a new share of the budget, which the caller must close.
func (b *Budget) Join() *Share {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := &Share{budget: b}
	b.shares[s] = struct{}{}
	return s
}

// A Share is one source's part of a [Budget]. It may use whatever the others leave.
type Share struct {
	budget  *Budget
	held    int
	refused bool // since it last acquired or released a descriptor
}

// TryAcquire reports whether the caller may keep one more descriptor open. A share
// that holds none always may, so that no source can stop another.
func (s *Share) TryAcquire() bool {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	s.refused = s.held > 0 && b.used >= b.size
	if s.refused {
		return false
	}
	s.held++
	b.used++
	return true
}

// Release returns one descriptor that TryAcquire gave.
func (s *Share) Release() {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.held > 0 {
		s.held--
		b.used--
	}
	s.refused = false
}

// Excess returns how many descriptors the caller should release if it can: those
// above its fair share, if another source was refused while below its own.
func (s *Share) Excess() int {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	fairShare := max(1, b.size/max(1, len(b.shares)))
	for other := range b.shares {
		if other.refused && other.held < fairShare {
			return max(0, s.held-fairShare)
		}
	}
	return 0
}

// Close returns all that the share holds.
func (s *Share) Close() {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= s.held
	s.held = 0
	delete(b.shares, s)
}
