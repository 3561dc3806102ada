package ownlog_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/ownlog"
)

type markSpy struct {
	slog.Handler
	marks []bool
}

func (s *markSpy) Handle(ctx context.Context, _ slog.Record) error {
	s.marks = append(s.marks, ownlog.IsOwn(ctx))
	return nil
}

func TestOnlyOwnLinesAreMarked(t *testing.T) {
	spy := &markSpy{Handler: slog.NewTextHandler(t.Output(), nil)}
	log := slog.New(spy)
	log.Info("the user's")
	ownlog.New(log).Info("ours")
	ownlog.NewLimited(log).Info("ours")
	ownlog.New(log).Debug("below the level")
	require.Equal(t, []bool{false, true, true}, spy.marks)
}

func TestNilMeansTheDefaultAtTheTime(t *testing.T) {
	log := ownlog.New(nil).With("a", 1).WithGroup("g")
	var out strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&out, nil)))
	log.Info("late", "b", 2)
	require.Contains(t, out.String(), "msg=late a=1 g.b=2")
}

func TestAFloodIsCountedAndHidesNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := ownlog.NewLimited(slog.New(slog.NewTextHandler(&out, nil)))
		for i := range 100 {
			log.With("i", i).Warn("flood")
		}
		log.Warn("other")
		require.Equal(t, 10, strings.Count(out.String(), "flood"))
		require.Contains(t, out.String(), "other")
		time.Sleep(time.Second)
		log.Warn("flood")
		require.Contains(t, out.String(), "msg=flood suppressed=90")
	})
}
