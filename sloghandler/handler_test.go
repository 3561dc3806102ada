package sloghandler_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/slogtest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/producer"
	"example.com/millrace/sloghandler"
)

func TestHandlerPassesSlogtest(t *testing.T) {
	parse := func(t *testing.T, line string) (record map[string]any) {
		t.Helper()
		require.NoError(t, json.Unmarshal([]byte(line), &record))
		return record
	}
	t.Run("sent", func(t *testing.T) {
		var p pipeline
		slogtest.Run(t, func(t *testing.T) slog.Handler {
			t.Helper()
			p = newPipeline(t, producer.Config{})
			return sloghandler.New(p.Producer, &sloghandler.Options{HeaderAttrs: []string{"a", "G.c"}})
		}, func(t *testing.T) map[string]any {
			t.Helper()
			return parse(t, p.bodies(t)[0])
		})
	})
	t.Run("to the fallback", func(t *testing.T) {
		p := newPipeline(t, producer.Config{})
		require.NoError(t, p.Close(t.Context()))
		var out strings.Builder
		slogtest.Run(t, func(*testing.T) slog.Handler {
			out.Reset()
			return sloghandler.New(p.Producer, &sloghandler.Options{Fallback: slog.NewJSONHandler(&out, nil)})
		}, func(t *testing.T) map[string]any {
			t.Helper()
			return parse(t, out.String())
		})
	})
}

func TestARecordBecomesOneEventWithTimeAndLevel(t *testing.T) {
	p := newPipeline(t, producer.Config{})
	h := sloghandler.New(p.Producer, &sloghandler.Options{Text: true, Level: slog.LevelWarn})
	slog.New(h).Info("below the level")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, h.Handle(ended, slog.NewRecord(time.UnixMilli(1700000000123).UTC(), slog.LevelWarn, "two\nlines", 0)))

	events := p.events(t)
	require.Len(t, events, 1)
	require.Equal(t, `time=2023-11-14T22:13:20.123Z level=WARN msg="two\nlines"`, string(events[0].Body))
	require.Equal(t, map[string]string{"timestamp": "1700000000123", "level": "WARN"}, events[0].Headers.Map())
}

func TestARecordWithoutATimeIsStampedNow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipeline(t, producer.Config{})
		require.NoError(t, sloghandler.New(p.Producer, nil).Handle(t.Context(), slog.Record{}))
		require.Equal(t, strconv.FormatInt(time.Now().UnixMilli(), 10), p.events(t)[0].Headers.Map()["timestamp"])
	})
}

type user struct{ id int }

func (u user) LogValue() slog.Value { return slog.GroupValue(slog.Int("id", u.id)) }

func TestChosenAttributesBecomeHeaders(t *testing.T) {
	type headers = map[string]string
	for name, tc := range map[string]struct {
		log  func(*slog.Logger)
		want headers
	}{
		"none":         {func(l *slog.Logger) { l.Info("m", "uid", 1, "d", 2, "", 3) }, headers{}},
		"record":       {func(l *slog.Logger) { l.Info("m", "id", 1) }, headers{"id": "1"}},
		"With":         {func(l *slog.Logger) { l.With("id", 1).With("x", 2).Info("m") }, headers{"id": "1"}},
		"the last":     {func(l *slog.Logger) { l.With("id", 1).Info("m", "id", 2) }, headers{"id": "2"}},
		"a sibling's":  {func(l *slog.Logger) { l.With("id", 1); l.Info("m") }, headers{}},
		"WithGroup":    {func(l *slog.Logger) { l.WithGroup("user").With("id", 1).Info("m") }, headers{"id": "1", "user.id": "1"}},
		"other group":  {func(l *slog.Logger) { l.Info("m", slog.Group("superuser", "id", 1)) }, headers{"id": "1"}},
		"inline group": {func(l *slog.Logger) { l.WithGroup("user").Info("m", slog.Group("", "id", 1)) }, headers{"id": "1", "user.id": "1"}},
		"outermost":    {func(l *slog.Logger) { l.Info("m", "id", 1, "user", user{2}) }, headers{"id": "1", "user.id": "2"}},
		"dotted key":   {func(l *slog.Logger) { l.Info("m", "user.id", 1) }, headers{"user.id": "1"}},
		"replaced":     {func(l *slog.Logger) { l.With("card", 4111).Info("m", "pin", 1234) }, headers{"card": "hidden"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPipeline(t, producer.Config{})
			tc.log(slog.New(sloghandler.New(p.Producer, &sloghandler.Options{
				HeaderAttrs: []string{"id", "user.id", "card", "pin"},
				ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
					switch a.Key {
					case "card":
						return slog.String(a.Key, "hidden")
					case "pin":
						return slog.Attr{}
					}
					return a
				},
			})))
			require.Equal(t, tc.want, p.events(t)[0].Headers[2:].Map())
		})
	}
}

func TestConcurrentRecordsKeepTheirOwnHeaders(t *testing.T) {
	p := newPipeline(t, producer.Config{})
	logger := slog.New(sloghandler.New(p.Producer, &sloghandler.Options{HeaderAttrs: []string{"n"}}))
	var wg sync.WaitGroup
	for g := range 8 {
		wg.Go(func() {
			for i := range 200 {
				logger.Info("m", "n", g*200+i)
			}
		})
	}
	wg.Wait()
	events := p.events(t)
	require.Len(t, events, 8*200)
	for _, e := range events {
		require.Contains(t, string(e.Body), `"n":`+e.Headers.Map()["n"]+"}")
	}
}

func TestRefusedRecordsGoToTheFallbackAndAreCounted(t *testing.T) {
	stderr := captureStderr(t)
	p := newPipeline(t, producer.Config{})
	h := sloghandler.New(p.Producer, &sloghandler.Options{Text: true})
	logger := slog.New(h).WithGroup("g").With("k", 1)
	logger.Info(strings.Repeat("x", maxEventSize))
	require.NoError(t, p.Close(t.Context()))
	logger.Info("late")

	require.Contains(t, stderr(), "xxx g.k=1\n")
	require.Contains(t, stderr(), "msg=late g.k=1\n")
	require.Equal(t, sloghandler.Stats{TooLarge: 1, Closed: 1}, h.Stats())

	h = sloghandler.New(p.Producer, &sloghandler.Options{Fallback: slog.NewTextHandler(brokenWriter{}, nil)})
	require.ErrorIs(t, h.Handle(t.Context(), slog.Record{}), os.ErrClosed)
	require.Equal(t, sloghandler.Stats{Closed: 1, FallbackErrors: 1}, h.Stats())
}

func setDefault(t *testing.T, h slog.Handler) {
	t.Helper()
	logger, output, flags := slog.Default(), log.Writer(), log.Flags()
	t.Cleanup(func() {
		slog.SetDefault(logger)
		log.SetOutput(output)
		log.SetFlags(flags)
	})
	slog.SetDefault(slog.New(h))
}

func TestTheDefaultLoggerNeitherWaitsNorLoopsWhileTheAgentIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const room, seconds, each = 500, 60, 50
		stderr := captureStderr(t)
		p := newPipeline(t, producer.Config{MaxEvents: room})
		p.agent.Stop()
		// Used as it is, this fallback would deadlock in package log.
		h := sloghandler.New(p.Producer, &sloghandler.Options{Fallback: slog.Default().Handler()})
		setDefault(t, h)

		began := time.Now()
		for i := 0; i < seconds*each; i += 2 {
			slog.Info(fmt.Sprint("line ", i))
			log.Print("line ", i+1)
			time.Sleep(2 * time.Second / each)
		}
		require.Equal(t, time.Minute, time.Since(began))
		require.NoError(t, p.agent.Start())

		require.NoError(t, p.Close(t.Context()))
		bodies := p.bodies(t)
		require.Len(t, bodies, room)
		for i, body := range bodies {
			require.Contains(t, body, fmt.Sprintf(`"msg":"line %d"`, i))
		}
		require.Equal(t, sloghandler.Stats{Full: seconds*each - room}, h.Stats())
		require.Equal(t, seconds*each-room, strings.Count(stderr(), `"msg":"line `))
		require.Equal(t, 1, strings.Count(stderr(), "the producer cannot deliver"))
	})
}
