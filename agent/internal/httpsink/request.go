package httpsink

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"

	"example.com/millrace/event"
)

const (
	// grpcPrefixSize is the size of the compression flag and the length before a message.
	grpcPrefixSize = 5
	// sizeLimitAge is how long requests stay smaller after one was too large.
	sizeLimitAge = time.Minute
	// largestKeptRequest keeps the buffer for one huge event out of the pool.
	largestKeptRequest = 8 << 20
)

// A request is the body that is made of some events.
type request struct {
	body   []byte
	events int
	size   int  // before compression
	inUse  bool // net/http may still read body

	encoded    []byte
	compressed bytes.Buffer
}

var requestPool = sync.Pool{New: func() any { return new(request) }}

func (r *request) release() {
	if !r.inUse && cap(r.encoded) <= largestKeptRequest {
		requestPool.Put(r)
	}
}

// build encodes up to maxEvents of the pending events into r, within the limit on bytes. The
// request holds the first r.events of those that are then pending, which may be none.
func (d *delivery) build(r *request, maxEvents int) error {
	s := d.sink
	var prefix []byte
	if s.options.GRPC {
		prefix = make([]byte, grpcPrefixSize)
	}
	limit := s.maxRequestBytes()
	// Encoding adds to the events' own size. The margins make a further attempt rare.
	n := countWithin(d.pending[:min(maxEvents, len(d.pending))], limit-limit/4)
	for {
		r.encoded, r.events = d.encode(append(r.encoded[:0], prefix...), n)
		r.size = len(r.encoded) - len(prefix)
		if r.size <= limit || r.events <= 1 {
			break
		}
		n = max(1, int(0.9*float64(r.events)*float64(limit)/float64(r.size)))
	}

	r.body = r.encoded
	if s.compression != None {
		r.compressed.Reset()
		r.compressed.Write(prefix)
		if err := compressors[s.compression](&r.compressed, r.encoded[len(prefix):]); err != nil {
			return err
		}
		r.body = r.compressed.Bytes()
	}
	if s.options.GRPC {
		if s.compression != None {
			r.body[0] = 1
		}
		binary.BigEndian.PutUint32(r.body[1:], uint32(len(r.body)-grpcPrefixSize))
	}
	return nil
}

// encode appends the first n pending events to dst, and returns how many of them remain
// after the format has omitted some.
func (d *delivery) encode(dst []byte, n int) (body []byte, events int) {
	d.sink.encoding.Lock()
	defer d.sink.encoding.Unlock()
	var kept []event.Event // of those before next
	next := 0
	body = d.sink.options.Format.Encode(dst, d.pending[:n], func(i int, reason error) {
		if errors.Is(reason, ErrEmptyBody) {
			d.empty = append(d.empty, d.pending[i])
		} else {
			d.refuse(d.pending[i], reason, false)
		}
		kept, next = append(kept, d.pending[next:i]...), i+1
	})
	if next > 0 {
		d.pending = slices.Concat(kept, d.pending[next:])
	}
	return body, len(kept) + n - next
}

// countWithin returns how many of events fit in limit bytes, and at least one.
func countWithin(events []event.Event, limit int) int {
	for i := range events {
		limit -= events[i].Size()
		if limit < 0 {
			return max(i, 1)
		}
	}
	return len(events)
}

// A sizeLimit is what the destination's refusals have shown about the largest request
// that it takes. It expires, since the destination may change.
type sizeLimit struct {
	bytes int
	until time.Time
}

func (s *Sink) maxRequestBytes() int {
	if limit := s.sizeLimit.Load(); limit != nil && time.Now().Before(limit.until) {
		return limit.bytes
	}
	return s.maxBatchBytes
}
