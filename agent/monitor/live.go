package monitor

import (
	"net/http"
	"sync"
	"time"

	"example.com/millrace/agent"
	"example.com/millrace/agent/internal/lifecycle"
)

// liveTimeout is far longer than a snapshot takes on a host that is only busy.
const liveTimeout = 5 * time.Second

// liveness serves /livez, which fails only if the agent cannot give its status. That takes
// the runtime's locks and each channel's, and waits for no disk, network or sink. So it
// shows a deadlock, which a restart fixes, and no outage, which a restart does not.
type liveness struct {
	status func() agent.Status

	mu      sync.Mutex
	pending chan struct{} // closed when the call in progress returns; nil if there is none
}

func (l *liveness) serve(w http.ResponseWriter, r *http.Request) {
	select {
	case <-l.check():
		serveStatus(w, r, http.StatusOK, "alive", nil)
	case <-time.After(liveTimeout):
		serveStatus(w, r, http.StatusServiceUnavailable, "stuck", nil)
	case <-r.Context().Done():
	}
}

// check shares one call among the requests, or each would leave a goroutine in a stuck agent.
func (l *liveness) check() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending == nil {
		l.pending = make(chan struct{})
		go func() {
			_ = lifecycle.Guard(func() error { l.status(); return nil }) // a panic in a gauge is no deadlock
			l.mu.Lock()
			defer l.mu.Unlock()
			close(l.pending)
			l.pending = nil
		}()
	}
	return l.pending
}
