package cli

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/builtin"
	"example.com/millrace/testserver"
)

// fullPipe returns a writer that blocks until the test ends.
func fullPipe(t *testing.T) io.Writer {
	t.Helper()
	r, w := io.Pipe()
	t.Cleanup(func() { _ = r.Close() })
	return w
}

func TestAnAgentDeliversAndStopsWhileStandardErrorIsBlocked(t *testing.T) {
	next := testserver.New(t)
	next.InjectNext(1, testserver.Reject)
	inDirWith(t, map[string]string{"f": smallAgent + `
a1.sources.r.type = seq
a1.sources.r.totalEvents = 3
a1.sinks.k.type = avro
a1.sinks.k.hosts = ` + next.Addr()})

	ctx, stop := context.WithCancel(t.Context())
	status, stderr := make(chan int), fullPipe(t)
	args := strings.Fields("agent -n a1 -f f --state-dir state -Xmx1g")
	go func() { status <- Run(ctx, builtin.Registry(), args, nil, io.Discard, stderr) }()
	require.Eventually(t, func() bool { return len(next.Events()) == 3 }, time.Minute, 10*time.Millisecond)
	stop()
	require.Equal(t, exitOK, <-status)
}

func TestAnAgentThatCannotStartExitsWhileStandardErrorIsBlocked(t *testing.T) {
	inDirWith(t, nil)
	args := strings.Fields("agent -n a1 -f missing --state-dir state")
	require.Equal(t, exitFailure, Run(t.Context(), builtin.Registry(), args, nil, io.Discard, fullPipe(t)))
}
