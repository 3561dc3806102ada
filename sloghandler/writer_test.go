package sloghandler_test

import (
	"context"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/producer"
	"example.com/millrace/sloghandler"
)

func write(t *testing.T, w io.Writer, text string) {
	t.Helper()
	n, err := io.WriteString(w, text)
	require.NoError(t, err)
	require.Equal(t, len(text), n)
}

func FuzzWriterFindsTheSameLinesHoweverTheyAreCut(f *testing.F) {
	for _, text := range []string{
		"a\nb\n", "a\r\n\r\n\nb\rc\r\r\n", "no ending", "12345678\r\n123456789\n1234567890123\r\nok\n", "ok\n123456789012",
	} {
		for _, size := range []uint8{0, 2, 8, 255} {
			f.Add(text, size)
		}
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		const limit = 8
		if strings.ContainsAny(text, "\t=\"") || text != strings.ToLower(text) {
			return // it may have a level, and then the cuts matter
		}
		var want []string
		var wantFallback, fallback strings.Builder
		var wantStats sloghandler.Stats
		for line := range strings.Lines(text) {
			line = strings.TrimSuffix(line, "\n")
			if body := strings.TrimSuffix(line, "\r"); len(body) <= limit {
				want = append(want, body)
			} else {
				wantFallback.WriteString(line + "\n")
				wantStats.TooLarge++
			}
		}

		p := newPipeline(t, producer.Config{})
		w := sloghandler.NewWriter(p.Producer, &sloghandler.WriterOptions{MaxLineBytes: limit, Fallback: &fallback})
		for piece := range slices.Chunk([]byte(text), int(size)+1) {
			write(t, w, string(piece))
		}
		require.NoError(t, w.Sync())
		require.Equal(t, want, p.bodies(t))
		require.Equal(t, wantFallback.String(), fallback.String())
		require.Equal(t, wantStats, w.Stats())
	})
}

func TestLinesCarryTheTimeAndTheGivenHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipeline(t, producer.Config{})
		w := sloghandler.NewWriter(p.Producer, &sloghandler.WriterOptions{Headers: map[string]string{"app": "shop"}})
		for i := range 2 {
			time.Sleep(time.Second)
			write(t, w, "line\n")
			require.NoError(t, w.Close())
			want := map[string]string{"app": "shop", "timestamp": strconv.FormatInt(time.Now().UnixMilli(), 10)}
			require.Equal(t, want, p.agent.Events()[i].Headers.Map())
		}
	})
}

func TestOnlySyncWaitsForADeadAgentAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stderr := captureStderr(t)
		p := newPipeline(t, producer.Config{MaxEvents: 1, Logger: slog.New(slog.DiscardHandler)})
		p.agent.Stop()
		w, began := sloghandler.NewWriter(p.Producer, nil), time.Now()
		write(t, w, "kept\nno room\r\n")
		require.ErrorIs(t, w.Sync(), context.DeadlineExceeded)
		require.Equal(t, sloghandler.DefaultSyncTimeout, time.Since(began))
		require.Equal(t, "no room\r\nkept\n", stderr())
		require.Equal(t, sloghandler.Stats{Full: 1, Unflushed: 1}, w.Stats())
	})
}

func TestABrokenFallbackIsReportedAndLaterLinesStillGo(t *testing.T) {
	p := newPipeline(t, producer.Config{})
	w := sloghandler.NewWriter(p.Producer, &sloghandler.WriterOptions{Fallback: brokenWriter{}})
	_, err := io.WriteString(w, strings.Repeat("x", maxEventSize)+"\nnext\n")
	require.ErrorIs(t, err, os.ErrClosed)
	require.Equal(t, []string{"next"}, p.bodies(t))
	require.Equal(t, sloghandler.Stats{TooLarge: 1, FallbackErrors: 1}, w.Stats())
}
