package sink

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/logqueue"
	"example.com/millrace/event"
	"example.com/millrace/internal/ownlog"
)

func TestLoggerLines(t *testing.T) {
	for name, tc := range map[string]struct {
		setting string
		event   event.Event
		want    string
	}{
		"short": {
			"", event.NewText("hi", map[string]string{"a": "1", "b": "2"}),
			"Event: { headers:{a=1, b=2} body: 68 69                                           hi }",
		},
		"empty": {"", event.Event{}, "Event: { headers:{} body: }"},
		"cut": {
			"", event.NewText("0123456789abcdefgh", nil),
			"Event: { headers:{} body: 30 31 32 33 34 35 36 37 38 39 61 62 63 64 65 66 0123456789abcdef }",
		},
		"more bytes": {
			"maxBytesToLog=17", event.NewText("0123456789abcdefgh", nil),
			"Event: { headers:{} body: 30 31 32 33 34 35 36 37 38 39 61 62 63 64 65 66 67 0123456789abcdefg }",
		},
		"no bytes": {"maxBytesToLog=0", event.NewText("private", nil), "Event: { headers:{} body: }"},
		"control characters": {
			"", event.NewText("\x1b\n\x7f\xff", map[string]string{"k\n": "\x1b[2J\xff"}),
			`Event: { headers:{k\n=\x1b[2J\xff} body: 1B 0A 7F FF                                     .... }`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "logger").open(tc.setting)
			require.NoError(t, r.writeBatch(t.Context(), []event.Event{tc.event}))
			require.Contains(t, r.log.String(), " level=INFO msg="+strconv.Quote(tc.want)+" sink=k1\n")
		})
	}
}

func TestLoggerLogsEveryEventHoweverAlike(t *testing.T) {
	r := newRig(t, "logger").open()
	require.NoError(t, r.write(slices.Repeat([]string{"same"}, 100)...))
	require.Equal(t, 100, strings.Count(r.log.String(), "same }"))
}

func TestEventsWaitForABlockedLogAndBlockNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, unblock := newRig(t, "logger"), make(chan struct{})
		log, queue := logqueue.Wrap(slog.New(console.NewHandler(blockedWriter{&r.log, unblock})))
		r.setup.Log = ownlog.NewLimited(log)
		r.open()
		events := slices.Repeat([]event.Event{event.NewText("same", nil)}, 2000)

		ctx, stop := stopping(t)
		result := make(chan error, 1)
		go func() { result <- r.writeBatch(ctx, events) }()
		pass(time.Hour)
		log.Info("another's line")
		require.Empty(t, result)
		stop(time.Second)
		pass(time.Second)
		require.Len(t, result, 1)
		require.ErrorIs(t, <-result, context.Canceled)

		close(unblock)
		synctest.Wait()
		require.NoError(t, r.writeBatch(t.Context(), events))
		require.Equal(t, 1+len(events), strings.Count(r.log.String(), "same }"), "only the blocked line comes twice")
		require.Zero(t, queue.Dropped())
	})
}

type blockedWriter struct {
	io.Writer
	until <-chan struct{}
}

func (w blockedWriter) Write(p []byte) (int, error) {
	<-w.until
	return w.Writer.Write(p)
}

type panickyWriter struct{}

func (panickyWriter) Write([]byte) (int, error) { panic("in the log") }

func TestAPanicInTheLogFailsTheBatchAndIsReported(t *testing.T) {
	r := newRig(t, "logger")
	r.setup.Log = slog.New(console.NewHandler(panickyWriter{}))
	ctx, stop := stopping(t)
	var value any
	r.setup.Goroutines.OnPanic(func(err *component.PanicError) {
		value = err.Value
		stop(0)
	})
	requireFailure(t, r.open().writeBatch(ctx, []event.Event{event.NewText("a", nil)}))
	require.Equal(t, "in the log", value)
}

func TestALevelThatHidesEventsIsACondition(t *testing.T) {
	r := newRig(t, "logger")
	var level slog.LevelVar
	level.Set(slog.LevelWarn)
	r.setup.Log = slog.New(slog.NewTextHandler(&r.log, &slog.HandlerOptions{Level: &level}))
	require.NoError(t, r.open().write("a"))
	require.Len(t, r.conditions(), 1)
	level.Set(slog.LevelInfo)
	require.NoError(t, r.write("b"))
	require.Empty(t, r.conditions())
}

func TestLoggerFailsWhenTheLogDoes(t *testing.T) {
	r := newRig(t, "logger").open()
	r.log.err = io.ErrClosedPipe
	require.ErrorIs(t, r.write("a"), io.ErrClosedPipe)
}
