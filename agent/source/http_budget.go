package source

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
)

const (
	// firstRead is what a request gets before any of its body has arrived.
	firstRead = 16 << 10
	// smallRequest is the most memory of a request that may use the reserve.
	smallRequest = 1 << 20
	// leaseStep keeps the requests from meeting at the budget for each event.
	leaseStep = 4 << 10
)

var (
	errNoMemory = errors.New("too many requests are in hand: try again")
	errTooLarge = errors.New("the request is too large")
)

// A budget is the memory that a source's requests share. The last eighth is
// reserved, so that a few large, unfinished requests cannot block small ones.
type budget struct {
	total int64
	used  atomic.Int64
}

// A lease is one request's part of a budget. A request that finds no room is
// refused at once, for if it waited while holding some, two could block each
// other.
type lease struct {
	budget     *budget
	held, used int64
	first      *[firstRead]byte
}

// Take accounts for memory that the request is about to use.
func (l *lease) Take(bytes int) error {
	l.used += int64(bytes)
	if l.used <= l.held {
		return nil
	}
	limit := l.budget.total
	if l.used > smallRequest {
		limit -= limit / 8
	}
	if l.used > limit {
		return fmt.Errorf("%w: it needs over %d bytes of memory, so send fewer events at once", errTooLarge, limit)
	}
	more := max(l.used-l.held, leaseStep)
	if l.budget.used.Add(more) > limit {
		l.budget.used.Add(-more)
		return errNoMemory
	}
	l.held += more
	return nil
}

// release ends the lease, and with it the bytes that read returned.
func (l *lease) release() {
	l.budget.used.Add(-l.held)
	if l.first != nil {
		firstReads.Put(l.first)
	}
}

var firstReads = sync.Pool{New: func() any { return new([firstRead]byte) }}

// read returns all of r, which has at most size bytes. The sender chose size, so
// memory follows only what has arrived.
func (l *lease) read(r io.Reader, size int) ([]byte, error) {
	if err := l.Take(firstRead); err != nil {
		return nil, err
	}
	l.first = firstReads.Get().(*[firstRead]byte)
	buf := l.first[:0]
	for {
		if len(buf) == cap(buf) {
			// The extra byte is where the end shows.
			grown := min(4*cap(buf), size+1)
			if err := l.Take(grown); err != nil {
				return nil, err
			}
			l.used -= int64(cap(buf))
			buf = append(make([]byte, 0, grown), buf...)
		}
		n, err := r.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		if errors.Is(err, io.EOF) {
			return buf, nil
		}
		if err != nil {
			return nil, err
		}
	}
}
