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
	body       *[]byte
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
		capacity = min(capacity, size+1) // the extra byte is where the end shows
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
