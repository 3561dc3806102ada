package agent_test

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/console"
)

func TestABlockedLoggerStopsNeitherDeliveryNorAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, oneLine+`
			channels = c printed
			channels.printed.type = memory
			sources.r.channels = c printed
			sinks = k printer
			sinks.printer.type = logger
			sinks.printer.channel = printed`)
		blocked := make(blockedWriter)
		defer close(blocked)
		// Unlike slog's own handlers, this one takes no mutex, which would stall the fake clock.
		r.config.Logger = slog.New(console.NewHandler(blocked))
		r.fake("k").goDown()
		r.start()
		r.put("a", "b")
		time.Sleep(2 * time.Second)
		r.fake("k").onWrite.clear()
		time.Sleep(10 * time.Second)

		require.Zero(t, r.held("c"))
		require.Equal(t, 2, r.held("printed"), "the logger sink's events wait")
		require.Equal(t, "log_blocked", r.Status().Conditions[0].Kind)
		require.NoError(t, r.stop())
	})
}

// A blockedWriter blocks until it is closed.
type blockedWriter chan struct{}

func (w blockedWriter) Write(p []byte) (int, error) {
	<-w
	return len(p), nil
}
