package logqueue

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// An output calls before ahead of each write, which may block or fail.
type output struct {
	before func() error

	mu    sync.Mutex
	lines []string
}

func (o *output) Write(p []byte) (int, error) {
	if err := o.before(); err != nil {
		return 0, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lines = append(o.lines, strings.TrimSpace(string(p)))
	return len(p), nil
}

func (o *output) written() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.lines
}

func newLog(before func() error) (*slog.Logger, *Queue, *output) {
	out := &output{before: before}
	log, queue := Wrap(slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Key == slog.TimeKey || attr.Key == slog.LevelKey {
				return slog.Attr{}
			}
			return attr
		},
	})))
	return log, queue, out
}

func report(lines int) string {
	return fmt.Sprintf(`msg="log lines were dropped while the log was blocked or failing" lines=%d`, lines)
}

func TestAHealthyLogHasEachLineWhenItsCallReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, queue, out := newLog(func() error { return nil })
		for i := range 3 * capacity {
			log.With("a", 1).WithGroup("g").Info("line", "i", i)
			require.Equal(t, fmt.Sprint("msg=line a=1 g.i=", i), out.written()[i])
		}
		require.Zero(t, queue.Dropped())
	})
}

func TestABlockedLogDropsItsOldestLinesAndSaysHowMany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unblock := make(chan struct{})
		log, queue, out := newLog(func() error { <-unblock; return nil })
		began := time.Now()
		for i := range 1 + 50 + capacity {
			log.Info("line", "i", i)
		}
		require.Equal(t, callerTimeout, time.Since(began), "only the first caller waits")
		require.EqualValues(t, 50, queue.Dropped())

		require.Empty(t, queue.Conditions())
		queue.Flush()
		queue.Flush()
		require.Equal(t, callerTimeout+flushTimeout, time.Since(began), "only the first flush waits")
		require.Equal(t, began, queue.Conditions()[0].Since)

		close(unblock)
		synctest.Wait()
		require.Equal(t, []string{"msg=line i=0", report(50), "msg=line i=51"}, out.written()[:3])
		require.Len(t, out.written(), 2+capacity)
		require.Empty(t, queue.Conditions())
	})
}

func TestFlushWritesTheLastLinesToALogThatWasBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, queue, out := newLog(func() error { time.Sleep(callerTimeout + time.Millisecond); return nil })
		log.Info("stopping")
		log.Info("stopped")
		require.Empty(t, out.written())
		queue.Flush()
		require.Equal(t, []string{"msg=stopping", "msg=stopped"}, out.written())
	})
}

func TestEveryLineOfASlowLogIsWrittenOrReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, queue, out := newLog(func() error { time.Sleep(300 * time.Millisecond); return nil })
		const total = 5 * capacity
		for range total {
			log.Info("line")
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Hour)
		lines, reported := 0, 0
		for _, text := range out.written() {
			_, count, isReport := strings.Cut(text, "lines=")
			if !isReport {
				lines++
				continue
			}
			var n int
			_, err := fmt.Sscan(count, &n)
			require.NoError(t, err)
			reported += n
		}
		require.Positive(t, reported)
		require.EqualValues(t, reported, queue.Dropped())
		require.Equal(t, total, lines+reported)
	})
}

func TestLinesThatFailOrPanicCountAsDropped(t *testing.T) {
	for _, fault := range []func() error{func() error { return io.ErrClosedPipe }, func() error { panic("handler") }} {
		synctest.Test(t, func(t *testing.T) {
			log, queue, out := newLog(func() error { return fault() })
			log.Info("a")
			log.Info("b")
			fault = func() error { return nil }
			log.Info("c")
			require.Equal(t, []string{report(2), "msg=c"}, out.written())
			require.EqualValues(t, 2, queue.Dropped())
		})
	}
}

func TestARecordThatBypassesTheQueueGetsTheLogsError(t *testing.T) {
	log, queue, _ := newLog(func() error { return io.ErrClosedPipe })
	err := log.Handler().Handle(Bypass(t.Context()), slog.NewRecord(time.Now(), slog.LevelInfo, "event", 0))
	require.ErrorIs(t, err, io.ErrClosedPipe)
	require.Zero(t, queue.Dropped())
}

func TestWrappingAgainSharesTheQueue(t *testing.T) {
	log, queue := Wrap(nil)
	_, again := Wrap(log.With("a", 1))
	require.Same(t, queue, again)
}
