//go:build kubernetes

package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"example.com/millrace/agent/test/internal/kubelet"
	"example.com/millrace/event"
)

// A receiver is the agent's destination. It counts how often each line arrives.
type receiver struct {
	down atomic.Bool

	mu        sync.Mutex
	arrivals  map[string]*[2][]uint8 // by pod, stream and line
	fragments map[string]string      // an event that is no whole line, by pod
}

func (r *receiver) HandleEvents(_ context.Context, events []event.Event) error {
	if r.down.Load() {
		return errors.New("down")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range events {
		pod, _ := e.Headers.Get("pod")
		name, _ := e.Headers.Get("stream")
		stream, body := 0, string(e.Body)
		if name != kubelet.Streams[0] {
			stream = 1
		}
		fields := append(strings.SplitN(body, " ", 4), "", "")
		n, _ := strconv.Atoi(fields[2]) // the comparison fails if this does
		if body != kubelet.LineText(pod, stream, n) {
			r.fragments[pod] = fmt.Sprintf("%v %.40q, %d bytes", e.Headers, body, len(body))
			continue
		}
		if r.arrivals[pod] == nil {
			r.arrivals[pod] = new([2][]uint8)
		}
		counts := &r.arrivals[pod][stream]
		*counts = append(*counts, make([]uint8, max(0, n+1-len(*counts)))...)
		(*counts)[n]++
	}
	return nil
}

// count returns how often a line has arrived. The caller holds mu.
func (r *receiver) count(pod string, stream, n int) int {
	if counts := r.arrivals[pod]; counts != nil && n < len(counts[stream]) {
		return int(counts[stream][n])
	}
	return 0
}
