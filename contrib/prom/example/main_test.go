package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMetricsShowARejectionAndTheRecovery(t *testing.T) {
	agent := testserver.New(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	beats, ended := make(chan time.Time), make(chan error)
	go func() { ended <- run(ctx, listener, agent.Addr(), beats) }()

	// While the second event hangs, all that befell the first has been counted.
	agent.InjectNext(1, testserver.Reject)
	agent.InjectNext(1, testserver.Delay(0))
	agent.InjectNext(1, testserver.Hang)
	for _, calls := range []int{2, 3} {
		beats <- time.Now()
		require.NoError(t, agent.WaitCalls(ctx, calls))
	}

	response, err := http.Get("http://" + listener.Addr().String() + "/metrics")
	require.NoError(t, err)
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	for _, line := range []string{
		`client_host_up\{address="AGENT",client="heartbeat",name=".*"\} 1`,
		`client_host_failures_total\{address="AGENT",client="heartbeat",name=".*"\} 1`,
		`client_host_events_total\{address="AGENT",client="heartbeat",name=".*"\} 1`,
		`client_host_changes_total\{client="heartbeat",state="down"\} 1`,
		`client_attempt_duration_seconds_count\{client="heartbeat",result="failed"\} 1`,
		`producer_buffered_events 1`,
		`producer_retried_events_total 1`,
		`producer_stored_events_total 1`,
	} {
		require.Regexp(t, "(?m)^millrace_"+strings.ReplaceAll(line, "AGENT", agent.Addr())+"$", string(page))
	}

	agent.Clear()
	stop()
	require.NoError(t, <-ended)
	require.Len(t, agent.Events(), 2)
}
