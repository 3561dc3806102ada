package source

import (
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
)

const (
	// firstRead is what a request gets before any of its body has arrived.
	firstRead = 16 << 10
	// smallRequest is the most memory that a request can hold without counting as large.
	smallRequest = 1 << 20
	// leaseStep is the least by which a lease grows, so that it does not lock the budget for each event.
	leaseStep = 4 << 10
)

var (
	errNoMemory = errors.New("too many requests are in flight: try again")
	errTooLarge = errors.New("the request is too large")
)

// A budget is the memory that a source's requests share. Large requests may hold
// seven eighths of it, so that a few unfinished ones cannot block small ones.
type budget struct {
	total int64

	mu          sync.Mutex
	used, large int64 // by all requests, and by the large ones
}

// largeLimit is also the most for one request. Small requests do not count against it.
// If they did, a request that can never fit would be told to try again while they run.
func (b *budget) largeLimit() int64 { return b.total - b.total/8 }

// resize changes what one request holds, if there is space.
func (b *budget) resize(from, to int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	used, large := b.used-from+to, b.large
	if from > smallRequest {
		large -= from
	}
	if to > smallRequest {
		large += to
	}
	if used > b.total || large > b.largeLimit() {
		return false
	}
	b.used, b.large = used, large
	return true
}

// A lease is one request's part of a budget. A request that finds no space is
// refused at once: if it waited while holding some, two requests could block each other.
type lease struct {
	budget     *budget
	held, used int64
	body       *[]byte
}

func unlimitedLease() *lease { return &lease{budget: &budget{total: math.MaxInt64}} }

// Take accounts for memory that the request is about to use.
func (l *lease) Take(bytes int) error {
	l.used += int64(bytes)
	if l.used <= l.held {
		return nil
	}
	limit := l.budget.largeLimit()
	if l.used > limit {
		return fmt.Errorf("%w: it needs over %d bytes of memory, so send fewer events at once", errTooLarge, limit)
	}
	want := min(max(l.used, l.held+leaseStep), limit)
	if !l.budget.resize(l.held, want) {
		return errNoMemory
	}
	l.held = want
	return nil
}

// release ends the lease, and with it the bytes that read returned.
func (l *lease) release() {
	l.budget.resize(l.held, 0)
	recycle(l.body)
}

// read returns all of r, which has at most size bytes. The sender chose size, so
// memory follows only what has arrived.
func (l *lease) read(r io.Reader, size int) ([]byte, error) {
	l.body = new([]byte)
	for {
		if len(*l.body) == cap(*l.body) {
			if err := l.grow(size); err != nil {
				return nil, err
			}
		}
		buf := *l.body
		n, err := r.Read(buf[len(buf):cap(buf)])
		*l.body = buf[:len(buf)+n]
		if errors.Is(err, io.EOF) {
			return *l.body, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func (l *lease) grow(size int) error {
	old := l.body
	capacity := max(4*cap(*old), firstRead)
	pool := bodyPools[capacity]
	if pool == nil {
		capacity = min(capacity, size+1) // the extra byte leaves space for the read that returns io.EOF
	}
	if err := l.Take(capacity); err != nil {
		return err
	}
	l.used -= int64(cap(*old))
	l.body = nil
	if pool != nil {
		l.body, _ = pool.Get().(*[]byte)
	}
	if l.body == nil {
		l.body = new(make([]byte, 0, capacity))
	}
	*l.body = append((*l.body)[:0], *old...)
	recycle(old)
	return nil
}

// bodyPools keep the buffers of ordinary requests, by capacity.
var bodyPools = map[int]*sync.Pool{firstRead: {}, 4 * firstRead: {}, 16 * firstRead: {}}

func recycle(buf *[]byte) {
	if buf != nil && bodyPools[cap(*buf)] != nil {
		bodyPools[cap(*buf)].Put(buf)
	}
}
