package producer_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
	"example.com/millrace/internal/seglog/fakedisk"
	"example.com/millrace/producer"
	"example.com/millrace/sloghandler"
)

// A site is a spool's directory and an agent, across the runs of a program.
type site struct {
	*producer.Producer
	t      *testing.T
	config producer.Config
	disk   *fakedisk.Disk // nil for the real one
	down   atomic.Bool

	mu     sync.Mutex
	stored []event.Event
}

// atSite runs a test in a bubble, with a producer whose agent is down.
func atSite(t *testing.T, config producer.Config, disk *fakedisk.Disk, test func(*site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		config.SpoolDir = filepath.Join(t.TempDir(), "new", "spool")
		s := &site{t: t, config: config, disk: disk}
		s.down.Store(true)
		s.open()
		test(s)
	})
}

func (s *site) open() {
	var fsys seglog.FS = seglog.OS{}
	if s.disk != nil {
		fsys = s.disk
	}
	p, err := producer.OpenOn(clientFunc(s.store), s.config, fsys)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = p.Close(s.t.Context()) })
	s.Producer = p
}

func (s *site) store(_ context.Context, events []event.Event) error {
	if s.down.Load() {
		return errDown
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range events {
		s.stored = append(s.stored, e.Clone())
	}
	return nil
}

// quit closes the producer without waiting for the agent.
func (s *site) quit() error {
	err := s.Close(within(s.t, 0))
	s.requireBalance()
	return err
}

// deliver brings the agent up, and returns all that it has got after a flush.
func (s *site) deliver() []event.Event {
	s.down.Store(false)
	require.NoError(s.t, s.Flush(within(s.t, time.Hour)))
	require.Zero(s.t, s.Stats().Buffered)
	require.Zero(s.t, s.Stats().BufferedBytes)
	s.requireBalance()
	return s.stored
}

func (s *site) requireBalance() {
	st := s.Stats()
	require.Equal(s.t, st.Accepted+st.Recovered, uint64(st.Buffered)+st.Stored+st.GivenUp+st.Unsent+st.Damaged, "%+v", st)
}

func TestTheNextRunDeliversTheSpoolFirst(t *testing.T) {
	atSite(t, producer.Config{Linger: time.Hour}, nil, func(s *site) {
		t := s.t
		send(t, s.Producer, numbered(0, 5)...)
		s.deliver()
		s.down.Store(true)
		send(t, s.Producer, numbered(5, 40)...)
		require.NoError(t, s.TrySend(numbered(40, 41)[0]))
		require.ErrorIs(t, s.Flush(within(t, time.Second)), errDown)
		require.NoError(t, s.quit())
		require.Equal(t, 36, s.Stats().Buffered)
		require.ErrorIs(t, s.Flush(t.Context()), producer.ErrClosed)
		require.NoError(t, s.Sync(t.Context()))

		s.open()
		require.EqualValues(t, 36, s.Stats().Recovered)
		send(t, s.Producer, numbered(41, 45)...)
		s.down.Store(false)
		require.NoError(t, s.Close(t.Context()))
		require.Equal(t, bodies(numbered(0, 45)), bodies(s.stored))
		left, err := os.ReadDir(s.config.SpoolDir)
		require.NoError(t, err)
		require.Len(t, left, 1, "only the lock")
	})
}

func TestAnEventKeepsItsHeadersAndIDInTheSpool(t *testing.T) {
	atSite(t, producer.Config{IDHeader: "id"}, nil, func(s *site) {
		t := s.t
		e := event.Event{Headers: event.Headers{{Key: "b", Value: "\xff"}, {Key: "a"}}, Body: []byte{0, 0xff}}
		send(t, s.Producer, e)
		require.NoError(t, s.quit())
		s.open()
		send(t, s.Producer, e)
		got := s.deliver()
		require.Len(t, got, 2)
		require.Equal(t, e.Headers, got[0].Headers[:2])
		require.Equal(t, e.Body, got[0].Body)
		require.Len(t, got[0].Headers, 3)
		require.NotEqual(t, got[0].Headers[2].Value[:24], got[1].Headers[2].Value[:24], "each has the ID of its own run")
	})
}

func TestBatchesStoredOutOfOrderDoNotComeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{t: t, config: producer.Config{SpoolDir: t.TempDir(), MaxInFlight: 3}}
		p := start(t, clientFunc(func(ctx context.Context, events []event.Event) error {
			if first := string(events[0].Body); first == "0" || first == "20" {
				return errDown
			}
			return s.store(ctx, events)
		}), s.config)
		send(t, p, numbered(0, 40)...)
		require.NoError(t, p.Close(within(t, time.Second)))
		s.config.MaxInFlight = 1
		s.open()
		require.ElementsMatch(t, bodies(numbered(0, 40)), bodies(s.deliver()))
		require.NoError(t, s.quit())
		s.open()
		require.Zero(t, s.Stats().Recovered)
	})
}

func TestAnUnusableSpoolIsReportedAtOnce(t *testing.T) {
	atSite(t, producer.Config{}, nil, func(s *site) {
		t := s.t
		file := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(file, nil, 0o600))
		newer := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(newer, "x.v2.seg"), nil, 0o600))
		for dir, want := range map[string]error{
			s.config.SpoolDir: producer.ErrSpoolLocked, file: producer.ErrSpool, newer: producer.ErrSpool,
		} {
			_, err := producer.Open(clientFunc(s.store), producer.Config{SpoolDir: dir})
			require.ErrorIs(t, err, want)
			require.ErrorContains(t, err, dir)

			p, ctx := producer.New(clientFunc(s.store), producer.Config{SpoolDir: dir}), t.Context()
			for _, got := range []error{p.Send(ctx, event.Event{}), p.TrySend(event.Event{}), p.Sync(ctx), p.Flush(ctx), p.Close(ctx)} {
				require.EqualError(t, got, err.Error())
			}
		}
	})
}

func TestAFullSpoolHoldsSendersBack(t *testing.T) {
	const limit = 64 << 10
	atSite(t, producer.Config{SpoolMaxBytes: limit}, fakedisk.New(1), func(s *site) {
		t := s.t
		e, accepted := event.Event{Body: make([]byte, 200)}, 0
		for s.Send(within(t, time.Minute), e) == nil {
			accepted++
		}
		require.InDelta(t, limit*7/8, s.Stats().SpoolBytes, 300)
		require.ErrorIs(t, s.TrySend(e), producer.ErrFull)
		require.NoError(t, s.quit())
		s.open()
		require.ErrorIs(t, s.TrySend(e), producer.ErrFull, "an earlier run's events count")

		s.down.Store(false)
		for range 2000 {
			send(t, s.Producer, e)
			require.LessOrEqual(t, s.disk.Used(), int64(limit+4096), "with the checkpoint")
		}
		send(t, s.Producer, event.Event{Body: make([]byte, 2*limit)}, e)
		require.Len(t, s.deliver(), accepted+2002)
	})
}

func TestDeliveredEventsCountUntilTheirFilesAreRemoved(t *testing.T) {
	const limit = 64 << 10
	atSite(t, producer.Config{SpoolMaxBytes: limit}, fakedisk.New(1), func(s *site) {
		t := s.t
		s.down.Store(false)
		s.disk.Before(func(op fakedisk.Op, path string) error {
			if (op == fakedisk.Remove || op == fakedisk.Rename) && filepath.Ext(path) == ".seg" {
				return os.ErrPermission
			}
			return nil
		})
		e := event.Event{Body: make([]byte, 200)}
		for s.Send(within(t, time.Minute), e) == nil {
			s.deliver()
			require.LessOrEqual(t, s.Stats().SpoolBytes, int64(limit))
		}

		s.disk.Before(nil)
		send(t, s.Producer, e)
	})
}

func TestAnOversizedEventNeverBlocksTheSpool(t *testing.T) {
	const limit = 4 << 10
	atSite(t, producer.Config{SpoolMaxBytes: limit}, fakedisk.New(1), func(s *site) {
		t := s.t
		large := event.Event{Body: make([]byte, 2*limit)}
		s.down.Store(false)
		send(t, s.Producer, large, large, event.Event{}, large)
		s.deliver()
		require.NoError(t, s.quit())
		s.open()
		send(t, s.Producer, large)
		require.Len(t, s.deliver(), 5)
	})
}

func TestABacklogStaysOnDisk(t *testing.T) {
	atSite(t, producer.Config{MaxEvents: 10}, fakedisk.New(1), func(s *site) {
		t := s.t
		send(t, s.Producer, numbered(0, 1000)...)
		synctest.Wait()
		require.Less(t, s.Stats().BufferedBytes, 40*70)
		require.Equal(t, bodies(numbered(0, 1000)), bodies(s.deliver()))
	})
}

// holdSyncs makes each sync of a segment wait for a token, or for the channel's close.
func (s *site) holdSyncs() chan<- struct{} {
	tokens := make(chan struct{})
	s.disk.Before(func(op fakedisk.Op, path string) error {
		if op == fakedisk.Sync && filepath.Ext(path) == ".seg" {
			<-tokens
		}
		return nil
	})
	return tokens
}

func TestConcurrentSendsShareASync(t *testing.T) {
	atSite(t, producer.Config{}, fakedisk.New(1), func(s *site) {
		t := s.t
		syncs := s.holdSyncs()
		defer close(syncs)
		lone := sendLater(t.Context(), s.Producer, event.Event{})
		synctest.Wait()
		var others []<-chan error
		for _, e := range numbered(0, 50) {
			others = append(others, sendLater(t.Context(), s.Producer, e))
		}
		synctest.Wait()
		require.Empty(t, lone, "it is not synced yet")

		began := time.Now()
		syncs <- struct{}{}
		require.NoError(t, <-lone)
		syncs <- struct{}{}
		for _, result := range others {
			require.NoError(t, <-result)
		}
		require.Zero(t, time.Since(began), "nobody lingers")
	})
}

func TestLoggingDoesNotWaitForTheDisk(t *testing.T) {
	atSite(t, producer.Config{}, fakedisk.New(1), func(s *site) {
		t := s.t
		syncs := s.holdSyncs()
		_, err := sloghandler.NewWriter(s.Producer, nil).Write([]byte("0\n1\n"))
		require.NoError(t, err)
		assert.ErrorIs(t, s.Sync(within(t, time.Millisecond)), context.DeadlineExceeded)
		close(syncs)
		require.NoError(t, s.Sync(t.Context()))
		s.cutPower(0)
		require.Equal(t, []string{"0", "1"}, bodies(s.deliver()))
	})
}

func TestASendWhoseContextEndsLearnsItsOutcome(t *testing.T) {
	atSite(t, producer.Config{}, fakedisk.New(1), func(s *site) {
		t := s.t
		syncs := s.holdSyncs()
		result := sendLater(within(t, time.Millisecond), s.Producer, numbered(0, 1)[0])
		time.Sleep(10 * time.Millisecond)
		close(syncs)
		require.NoError(t, <-result)
		require.Equal(t, []string{"0"}, bodies(s.deliver()))
	})
}

func TestCallbacksLearnWhatBecameOfSpooledEvents(t *testing.T) {
	atSite(t, producer.Config{}, fakedisk.New(1), func(s *site) {
		t := s.t
		outcomes := make(chan error, 200)
		sendAll := func() {
			for _, e := range numbered(0, 100) {
				require.NoError(t, s.SendFunc(t.Context(), e, func(err error) { outcomes <- err }))
			}
		}
		expect := func(want error) {
			require.Len(t, outcomes, 100)
			for range 100 {
				require.ErrorIs(t, <-outcomes, want)
			}
		}
		sendAll()
		require.NoError(t, s.quit())
		expect(producer.ErrLeftInSpool)
		s.open()
		sendAll()
		require.Len(t, s.deliver(), 200)
		expect(nil)
	})
}
