package producer_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/internal/seglog/fakedisk"
	"example.com/millrace/producer"
)

func (s *site) cutPower(survival float64) {
	s.disk = s.disk.CutPower(survival)
	_ = s.quit() // on the dead disk
	s.open()
}

// sendUntilPowerCut runs callers until the disk's nth operation, and starts the
// next run. It returns the bodies that each caller saw accepted.
func (s *site) sendUntilPowerCut(run int, nth uint64, survival float64) [][]string {
	var (
		operations atomic.Uint64
		sending    sync.WaitGroup
	)
	rebooted := make(chan *fakedisk.Disk, 1)
	disk := s.disk
	disk.Before(func(fakedisk.Op, string) error {
		if operations.Add(1) == nth {
			rebooted <- disk.CutPower(survival)
		}
		return nil
	})
	sent := make([][]string, 4)
	for caller := range sent {
		sending.Go(func() {
			for n := 0; ; n++ {
				body := fmt.Sprint(run, caller, n)
				if s.Send(s.t.Context(), event.NewText(body, nil)) != nil {
					return
				}
				sent[caller] = append(sent[caller], body)
			}
		})
	}
	s.disk = <-rebooted
	_ = s.quit() // on the dead disk
	sending.Wait()
	s.open()
	return sent
}

func TestAPowerCutLosesNoSentEvent(t *testing.T) {
	for seed := range uint64(40) {
		atSite(t, producer.Config{SpoolMaxBytes: 32 << 10}, fakedisk.New(seed), func(s *site) {
			t := s.t
			var streams [][]string
			for run := range 3 {
				s.down.Store((int(seed)+run)%2 == 0)
				streams = append(streams, s.sendUntilPowerCut(run, 1+3*seed, float64(seed%3)/2)...)
			}
			got := bodies(s.deliver())
			for _, stream := range streams {
				last := -1
				for _, body := range stream {
					at := slices.Index(got, body)
					require.Greater(t, at, last, "seed %d: %q is missing or early", seed, body)
					last = at
				}
			}
		})
	}
}

func TestAFullDiskRefusesSendsAndKeepsWhatWasAccepted(t *testing.T) {
	atSite(t, producer.Config{}, fakedisk.New(1), func(s *site) {
		t := s.t
		e := numbered(0, 5)
		send(t, s.Producer, e[0])
		s.disk.Resize(s.disk.Used())
		err := s.Send(t.Context(), e[4])
		require.ErrorIs(t, err, producer.ErrSpool)
		require.ErrorIs(t, err, syscall.ENOSPC)

		require.NoError(t, s.TrySend(e[1]))
		require.ErrorIs(t, s.Sync(t.Context()), syscall.ENOSPC)
		require.ErrorIs(t, s.TrySend(e[4]), producer.ErrFull)
		require.ErrorIs(t, s.Send(t.Context(), e[4]), producer.ErrSpool)

		s.disk.Resize(1 << 20)
		time.Sleep(time.Minute)
		require.NoError(t, s.TrySend(e[2]))
		send(t, s.Producer, e[3])
		require.Equal(t, bodies(e[:4]), bodies(s.deliver()))
		require.EqualValues(t, 3, s.Stats().Refused)
	})
}

func TestCloseReturnsOnlyWhatTheDiskWouldNotTake(t *testing.T) {
	atSite(t, producer.Config{}, fakedisk.New(1), func(s *site) {
		t := s.t
		e := numbered(0, 2)
		send(t, s.Producer, e[0])
		s.disk.Resize(s.disk.Used())
		require.NoError(t, s.TrySend(e[1]))
		err := s.quit()
		require.ErrorIs(t, err, producer.ErrSpool)
		require.Equal(t, []string{"1"}, bodies(unsent(t, err)))
		require.ErrorIs(t, s.Sync(t.Context()), producer.ErrClosed)
		s.open()
		require.Equal(t, []string{"0"}, bodies(s.deliver()), "a full disk still drains")
	})
}

// This one runs on the real clock, since a goroutine that waits for the log's lock
// would stop a bubble's.
func TestASendGivesUpOnADiskThatHangs(t *testing.T) {
	s := &site{t: t, config: producer.Config{SpoolDir: t.TempDir()}, disk: fakedisk.New(1)}
	s.open()
	ctx, cancel := context.WithCancel(t.Context())
	s.disk.Before(func(op fakedisk.Op, _ string) error {
		if op == fakedisk.Sync {
			cancel()
			<-t.Context().Done()
		}
		return nil
	})
	err := s.Send(ctx, event.Event{})
	require.ErrorIs(t, err, producer.ErrSpool)
	require.ErrorIs(t, err, context.Canceled)
}

func TestAReadThatFailsIsTriedAgain(t *testing.T) {
	atSite(t, producer.Config{}, fakedisk.New(1), func(s *site) {
		t := s.t
		s.disk.Before(func(op fakedisk.Op, _ string) error {
			if op == fakedisk.Read {
				return syscall.EIO
			}
			return nil
		})
		send(t, s.Producer, numbered(0, 3)...)
		require.ErrorIs(t, s.Flush(within(t, time.Minute)), syscall.EIO)
		s.disk.Before(nil)
		require.Equal(t, bodies(numbered(0, 3)), bodies(s.deliver()))
	})
}

func TestDamageCostsOnlyItsRecord(t *testing.T) {
	for _, after := range []int{0, 2} {
		atSite(t, producer.Config{}, nil, func(s *site) {
			t := s.t
			send(t, s.Producer, numbered(0, 30)...) // more than is read ahead
			synctest.Wait()
			var outcome error
			require.NoError(t, s.SendFunc(t.Context(), event.NewText("victim", nil), func(err error) { outcome = err }))
			send(t, s.Producer, numbered(30, 30+after)...)

			segments, err := filepath.Glob(filepath.Join(s.config.SpoolDir, "*.seg"))
			require.NoError(t, err)
			data, err := os.ReadFile(segments[0])
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(segments[0], bytes.Replace(data, []byte("victim"), []byte("VICTIM"), 1), 0o600))

			require.Equal(t, bodies(numbered(0, 30+after)), bodies(s.deliver()))
			require.ErrorIs(t, outcome, producer.ErrSpool)
			require.EqualValues(t, 1, s.Stats().Damaged)
			kept, err := filepath.Glob(filepath.Join(s.config.SpoolDir, "*.damaged"))
			require.NoError(t, err)
			require.Len(t, kept, 1)
		})
	}
}
