package sloghandler_test

import (
	"context"
	"io"
	"log"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/sloghandler"
	"example.com/millrace/testserver"
)

var quiet = slog.New(slog.DiscardHandler)

// withEachLogger runs a test in a bubble, with a logger of package log that writes to
// a handler, and then with one that writes to a writer.
func withEachLogger(t *testing.T, spool bool, test func(t *testing.T, p pipeline, l *log.Logger, stderr func() string)) {
	t.Helper()
	for name, newLogger := range map[string]func(*producer.Producer) *log.Logger{
		"handler": func(p *producer.Producer) *log.Logger {
			return slog.NewLogLogger(sloghandler.New(p, nil), slog.LevelInfo)
		},
		"writer": func(p *producer.Producer) *log.Logger { return log.New(sloghandler.NewWriter(p, nil), "", 0) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config := producer.Config{Logger: quiet, Linger: time.Hour}
				if spool {
					config.SpoolDir = t.TempDir()
				}
				stderr, p := captureStderr(t), newPipeline(t, config)
				test(t, p, newLogger(p.Producer), stderr)
			})
		})
	}
}

func TestLogPanicDeliversItsLineAndTheEarlierOnes(t *testing.T) {
	withEachLogger(t, false, func(t *testing.T, p pipeline, l *log.Logger, stderr func() string) {
		t.Helper()
		l.Print("earlier")
		require.Panics(t, func() {
			defer l.Print("deferred")
			l.Panicf("last")
		})
		require.Len(t, p.agent.Events(), 2)
		require.Contains(t, stderr(), "last")
		require.Equal(t, 1, strings.Count(stderr(), "\n"))
	})
}

func TestAHighLevelDropsLogPrintButNotLogPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stderr, p := captureStderr(t), newPipeline(t, producer.Config{Linger: time.Hour})
		h := sloghandler.New(p.Producer, &sloghandler.Options{Level: slog.LevelError})
		l := slog.NewLogLogger(h, slog.LevelInfo)
		l.Print("dropped")
		slog.New(h).Warn("dropped")
		require.Panics(t, func() { l.Panic("last") })
		require.Len(t, p.agent.Events(), 1)
		require.Contains(t, string(p.agent.Events()[0].Body), "last")
		require.Contains(t, stderr(), "last")
	})
}

func TestLogPanicWaitsOnceForAHungAgentAndPrintsEachOfItsOwnLinesOnce(t *testing.T) {
	withEachLogger(t, false, func(t *testing.T, p pipeline, l *log.Logger, stderr func() string) {
		t.Helper()
		p.agent.Inject(testserver.Hang)
		began := time.Now()
		require.NoError(t, p.TrySend(event.NewText("not a log line", nil)))
		for _, round := range []string{"1", "2"} {
			l.Print("earlier ", round)
			require.Panics(t, func() { l.Panic("last ", round) })
		}
		require.Equal(t, sloghandler.FatalTimeout, time.Since(began))
		require.Regexp(t, `^.*last 1.*\n.*earlier 1.*\n.*last 2.*\n.*earlier 2.*\n$`, stderr())

		p.agent.Clear()
		require.Len(t, p.events(t), 5, "a program that recovers still sends them")
	})
}

func TestLogPanicNeedsOnlyTheSpool(t *testing.T) {
	withEachLogger(t, true, func(t *testing.T, p pipeline, l *log.Logger, stderr func() string) {
		t.Helper()
		p.agent.Stop()
		began := time.Now()
		l.Print("earlier")
		require.Panics(t, func() { l.Panic("last") })
		require.Less(t, time.Since(began), sloghandler.FatalTimeout)
		require.NotContains(t, stderr(), "earlier")
		require.Equal(t, 2, p.Stats().Buffered)
	})
}

func TestAFatalLevelFlushesAndTheLoggersOwnSyncDoesNotWaitAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stderr, p := captureStderr(t), newPipeline(t, producer.Config{Logger: quiet})
		p.agent.Stop()
		w, began := sloghandler.NewWriter(p.Producer, nil), time.Now()
		write(t, w, "info\tearlier\n")
		write(t, w, "fatal\tlast\n")
		require.ErrorIs(t, w.Sync(), context.DeadlineExceeded)
		require.Equal(t, sloghandler.FatalTimeout, time.Since(began))
		require.Equal(t, "fatal\tlast\ninfo\tearlier\n", stderr())
	})
}

func TestErrorsAreSentAndCopiedWithoutWaiting(t *testing.T) {
	for name, newHandler := range map[string]func(*producer.Producer, bool) slog.Handler{
		"handler": func(p *producer.Producer, disable bool) slog.Handler {
			return sloghandler.New(p, &sloghandler.Options{DisableErrorCopy: disable})
		},
		"writer": func(p *producer.Producer, disable bool) slog.Handler {
			return slog.NewJSONHandler(sloghandler.NewWriter(p, &sloghandler.WriterOptions{DisableErrorCopy: disable}), nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stderr, p := captureStderr(t), newPipeline(t, producer.Config{Linger: time.Hour})
				logger := slog.New(newHandler(p.Producer, false))
				logger.Warn("a warning")
				logger.Error("copied")
				slog.New(newHandler(p.Producer, true)).Error("only sent")
				require.Empty(t, p.agent.Events())
				require.Regexp(t, `^.*"copied".*\n$`, stderr())
				require.Len(t, p.events(t), 3)
			})
		})
	}
}

func TestSyncGivesUnsentRecordsToAFallbackOfTheProgramsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipeline(t, producer.Config{Logger: quiet})
		p.agent.Stop()
		var out strings.Builder
		h := sloghandler.New(p.Producer, &sloghandler.Options{Text: true, Fallback: slog.NewJSONHandler(&out, nil)})
		slog.New(h).With("k", 1).Warn("earlier")
		require.ErrorIs(t, h.Sync(), context.DeadlineExceeded)
		require.Regexp(t, `^\{"time":"[^"]+","level":"WARN","msg":"time=\S+ level=WARN msg=earlier k=1"\}\n$`, out.String())
		require.Equal(t, sloghandler.Stats{Unflushed: 1}, h.Stats())
	})
}

func TestTheProducersCloseGivesEachUnsentLineToItsOwnFallbackOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipeline(t, producer.Config{Logger: quiet})
		p.agent.Stop()
		var one, other strings.Builder
		w := sloghandler.NewWriter(p.Producer, &sloghandler.WriterOptions{Fallback: &one})
		lines := log.New(w, "", 0)
		lines.Print("flushed")
		require.Error(t, w.Sync())
		lines.Print("a")
		log.New(sloghandler.NewWriter(p.Producer, &sloghandler.WriterOptions{Fallback: &other}), "", 0).Print("b")
		require.NoError(t, p.TrySend(event.NewText("not a log line", nil)))
		lines.Print("c")

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var unsent *producer.UnsentError
		require.ErrorAs(t, p.Close(ctx), &unsent)
		require.Len(t, unsent.Events, 5)
		require.Error(t, p.Close(ctx))
		require.Equal(t, []string{"flushed\na\nc\n", "b\n"}, []string{one.String(), other.String()})
		require.Equal(t, sloghandler.Stats{Unflushed: 3}, w.Stats())
	})
}

type tenantKey struct{}

func addTenant(ctx context.Context, headers event.Headers) event.Headers {
	if tenant, ok := ctx.Value(tenantKey{}).(string); ok {
		headers.Set("tenant", tenant)
	}
	return headers
}

func TestHeadersComeFromTheContextOfTheirOwnRecord(t *testing.T) {
	p := newPipeline(t, producer.Config{})
	logger := slog.New(sloghandler.New(p.Producer, &sloghandler.Options{ContextHeaders: addTenant})).With("k", 1)
	logger.InfoContext(context.WithValue(t.Context(), tenantKey{}, "acme"), "m")
	logger.Info("m")
	events := p.events(t)
	require.Equal(t, event.Headers{{Key: "tenant", Value: "acme"}}, events[0].Headers[2:])
	require.Len(t, events[1].Headers, 2)
}

func TestWritingALineAllocatesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipeline(t, producer.Config{Linger: time.Hour})
		w, line := sloghandler.NewWriter(p.Producer, &sloghandler.WriterOptions{Fallback: io.Discard}), []byte("3:04PM INF m\n")
		require.Zero(t, testing.AllocsPerRun(50, func() { _, _ = w.Write(line) }))
	})
}

// A slowCounter counts writes, and lets other goroutines run during each.
type slowCounter struct{ atomic.Int64 }

func (c *slowCounter) Write(p []byte) (int, error) {
	runtime.Gosched()
	c.Add(1)
	return len(p), nil
}

// logToStoppedAgent logs lines that can only reach the fallback, whose writes the counter counts.
func logToStoppedAgent(t *testing.T, lines int) (pipeline, *sloghandler.Handler, *slowCounter) {
	t.Helper()
	p := newPipeline(t, producer.Config{Logger: slog.New(slog.DiscardHandler)})
	p.agent.Stop()
	written := new(slowCounter)
	h := sloghandler.New(p.Producer, &sloghandler.Options{Fallback: slog.NewTextHandler(written, nil)})
	for range lines {
		slog.New(h).Info("line")
	}
	return p, h, written
}

func TestNoFlushReturnsWhileAnotherIsStillWritingToTheFallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lines = 500
		_, h, written := logToStoppedAgent(t, lines)
		var flushes sync.WaitGroup
		for range 2 {
			flushes.Go(func() {
				assert.Error(t, h.Sync())
				assert.EqualValues(t, lines, written.Load(), "the program may exit now")
			})
		}
		flushes.Wait()
	})
}

func TestNoFlushReturnsWhileCloseIsStillWritingToTheFallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lines = 500
		p, h, written := logToStoppedAgent(t, lines)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		var closing sync.WaitGroup
		defer closing.Wait()
		closing.Go(func() { assert.Error(t, p.Close(ended)) })
		for written.Load() == 0 {
			runtime.Gosched()
		}
		require.Error(t, h.Sync())
		require.EqualValues(t, lines, written.Load(), "the program may exit now")
	})
}
