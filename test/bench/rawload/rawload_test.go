package rawload

import (
	"bufio"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/workload"
)

const briefLoad = 20 * time.Millisecond

// respondToLines serves one connection, and counts its lines.
func respondToLines(t *testing.T, response string) (addr string, lines *atomic.Int64) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	lines = new(atomic.Int64)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		for in := bufio.NewScanner(conn); in.Scan(); {
			lines.Add(1)
			_, _ = io.WriteString(conn, response) // the sender reports what it misses
		}
	}()
	return listener.Addr().String(), lines
}

func TestNetcatLoadCountsOnlyAcknowledgedLines(t *testing.T) {
	for _, batch := range []int{1, 100} {
		c := workload.Standard(batch, 1)
		c.Source = "netcat"
		addr, lines := respondToLines(t, "OK\n")
		s, err := Text(t.Context(), c, addr, briefLoad)
		require.NoError(t, err, c)
		assert.NoError(t, measure.CheckCounts(s.Events, lines.Load()), c)

		addr, _ = respondToLines(t, "FAILED: full\n")
		s, err = Text(t.Context(), c, addr, briefLoad)
		require.ErrorContains(t, err, "FAILED: full", c)
		assert.Zero(t, s.Events, c)
	}
}

func TestHTTPLoadCountsOnlyAcknowledgedEvents(t *testing.T) {
	var events, status atomic.Int64
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var batch []struct{ Body string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&batch))
		events.Add(int64(len(batch)))
		w.WriteHeader(int(status.Load()))
	}))
	defer agent.Close()
	c := workload.Standard(100, 8)
	c.Source = "http"

	status.Store(http.StatusOK)
	s, err := Text(t.Context(), c, agent.Listener.Addr().String(), briefLoad)
	require.NoError(t, err)
	assert.NoError(t, measure.CheckCounts(s.Events, events.Load()))

	status.Store(http.StatusServiceUnavailable)
	s, err = Text(t.Context(), c, agent.Listener.Addr().String(), briefLoad)
	require.ErrorContains(t, err, "503")
	assert.Zero(t, s.Events)
}
