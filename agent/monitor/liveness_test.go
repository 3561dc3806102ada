package monitor_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/millrace/agent"
	"example.com/millrace/agent/internal/statustest"
	"example.com/millrace/agent/monitor"
)

func TestLivenessFailsOnlyWhileTheStatusHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		unblocked := make(chan struct{})
		handler := monitor.Handler(func() agent.Status {
			calls.Add(1)
			<-unblocked
			status := statustest.Sample()
			status.Sinks[0].Stuck = true
			return status
		})
		code := func(path string) int {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, http.NoBody))
			return w.Code
		}
		for range 3 {
			assert.Equal(t, http.StatusServiceUnavailable, code("/livez"))
		}
		assert.EqualValues(t, 1, calls.Load(), "probes must not pile up")

		close(unblocked)
		assert.Equal(t, http.StatusOK, code("/livez"))
		assert.Equal(t, http.StatusServiceUnavailable, code("/healthz"))
	})
}

// net/http cancels a request whose client has shut down its sending side, as nc does.
func TestLivenessAnswersAClientThatHasHalfClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := monitor.Handler(func() agent.Status {
			time.Sleep(time.Millisecond)
			return statustest.Sample()
		})
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/livez", http.NoBody))
		assert.Equal(t, "alive\n", w.Body.String())
	})
}
