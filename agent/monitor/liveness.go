package monitor

import (
	"context"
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

	mu     sync.Mutex
	latest *lifecycle.Task // the latest call of status, or nil
}

func (l *liveness) serve(w http.ResponseWriter, r *http.Request) {
	// A client that only shuts down its sending side cancels the request, and still reads the response.
	if l.call().Wait(context.WithoutCancel(r.Context()), time.Now().Add(liveTimeout)) {
		serveStatus(w, r, http.StatusOK, "alive", nil)
	} else {
		serveStatus(w, r, http.StatusServiceUnavailable, "stuck", nil)
	}
}

// call shares one call among the requests, or each would leave a goroutine in a stuck agent.
func (l *liveness) call() *lifecycle.Task {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.latest.HasEnded() {
		l.latest = lifecycle.Spawn(context.Background(), func(context.Context) {
			_ = lifecycle.Guard(func() error { l.status(); return nil }) // a panic in a gauge is no deadlock
		})
	}
	return l.latest
}
