package main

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
)

const briefLoad = 20 * time.Millisecond

// answerLines serves one connection, and counts its lines.
func answerLines(t *testing.T, answer string) (addr string, lines *atomic.Int64) {
	t.Helper()
	listener, err := net.Listen("tcp", anyPort)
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
			_, _ = io.WriteString(conn, answer) // the sender reports what it misses
		}
	}()
	return listener.Addr().String(), lines
}

func TestNetcatLoadCountsOnlyAcknowledgedLines(t *testing.T) {
	for _, c := range along(route{source: "netcat"}, standard(1, 1), standard(100, 1)) {
		addr, lines := answerLines(t, "OK\n")
		s, err := runText(t.Context(), c, addr, briefLoad)
		require.NoError(t, err, c)
		assert.NoError(t, checkCounts(s.acknowledged, lines.Load()), c)

		addr, _ = answerLines(t, "FAILED: full\n")
		s, err = runText(t.Context(), c, addr, briefLoad)
		require.ErrorContains(t, err, "FAILED: full", c)
		assert.Zero(t, s.acknowledged, c)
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
	c := along(route{source: "http"}, standard(100, 8))[0]

	status.Store(http.StatusOK)
	s, err := runText(t.Context(), c, agent.Listener.Addr().String(), briefLoad)
	require.NoError(t, err)
	assert.NoError(t, checkCounts(s.acknowledged, events.Load()))

	status.Store(http.StatusServiceUnavailable)
	s, err = runText(t.Context(), c, agent.Listener.Addr().String(), briefLoad)
	require.ErrorContains(t, err, "503")
	assert.Zero(t, s.acknowledged)
}
