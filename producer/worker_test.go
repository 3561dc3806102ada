package producer_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

var errDown = errors.New("agent down")

// A pickyAgent rejects the batches that rejects names, and stores the others.
type pickyAgent struct {
	rejects func([]event.Event) bool
	stored  []event.Event
}

func (a *pickyAgent) HandleEvents(_ context.Context, events []event.Event) error {
	if a.rejects(events) {
		return errors.New("refused, with no kind")
	}
	a.stored = append(a.stored, events...)
	return nil
}

func holdsThirteen(events []event.Event) bool { return slices.Contains(bodies(events), "13") }

func TestStoredEventsAreNeverSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls [][]string
		failure := &rpcclient.DeliveryError{Delivered: 4, Err: errDown}
		client := clientFunc(func(_ context.Context, events []event.Event) error {
			calls = append(calls, bodies(events))
			if len(events) > failure.Delivered {
				return failure
			}
			return nil
		})
		var reported []error
		p := start(t, client, producer.Config{OnError: func(err error) { reported = append(reported, err) }})
		send(t, p, numbered(0, 10)...)
		require.NoError(t, p.Flush(t.Context()))

		require.Equal(t, [][]string{bodies(numbered(0, 10)), bodies(numbered(4, 10)), bodies(numbered(8, 10))}, calls)
		require.Equal(t, []error{failure, failure}, reported)
		require.Equal(t, producer.Stats{Accepted: 10, Stored: 10, Retried: 6 + 2, Failures: 2}, p.Stats())
	})
}

func TestAnOutageIsRetriedWithJitterAndLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var attempts []time.Duration
		client := clientFunc(func(context.Context, []event.Event) error {
			attempts = append(attempts, time.Since(began))
			if time.Since(began) < time.Hour {
				return errDown
			}
			return nil
		})
		var log strings.Builder
		p := start(t, client, producer.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		send(t, p, event.Event{})
		require.NoError(t, p.Flush(t.Context()))

		pauses := map[time.Duration]bool{}
		for i := 10; i < len(attempts); i++ {
			pause := attempts[i] - attempts[i-1]
			require.InDelta(t, 2*time.Second, pause, float64(time.Second))
			pauses[pause] = true
		}
		require.Greater(t, len(pauses), 100)
		require.Equal(t, 2, strings.Count(log.String(), "\n"), log.String())
	})
}

func TestBatchesShrinkToFitAndGrowBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		capacity := 30
		picky := &pickyAgent{rejects: func(events []event.Event) bool { return len(events) > capacity }}
		agent, client := newAgent(t, testserver.WithHandler(picky))
		p := start(t, client, producer.Config{})
		send(t, p, numbered(0, 100)...)
		require.NoError(t, p.Flush(t.Context()))
		require.Equal(t, []int{100, 100, 100, 50, 50, 50, 25, 25, 25, 25}, agent.Calls())

		capacity = 100
		send(t, p, numbered(100, 8000)...)
		require.NoError(t, p.Flush(t.Context()))
		require.Equal(t, []int{100, 50, 25, 50, 100}, slices.Compact(agent.Calls()))
		require.Equal(t, bodies(numbered(0, 8000)), bodies(picky.stored))
	})
}

func TestARejectedEventIsKeptUnlessOnRejectedTakesIt(t *testing.T) {
	for name, onRejected := range map[string]func(event.Event, error){
		"no callback":         nil,
		"a callback's panics": func(event.Event, error) { panic("disk full") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				picky := &pickyAgent{rejects: holdsThirteen}
				_, client := newAgent(t, testserver.WithHandler(picky))
				p := start(t, client, producer.Config{OnRejected: onRejected})
				send(t, p, numbered(0, 20)...)
				err := p.Close(within(t, time.Hour))
				require.ErrorIs(t, err, rpcclient.ErrRejected)
				require.Equal(t, numbered(13, 20), unsent(t, err))
				require.Equal(t, bodies(numbered(0, 13)), bodies(picky.stored))
			})
		})
	}
}

func TestOnRejectedTakesOnlyTheBadEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		picky := &pickyAgent{rejects: holdsThirteen}
		_, client := newAgent(t, testserver.WithHandler(picky))
		var givenUp []event.Event
		p := start(t, client, producer.Config{OnRejected: func(e event.Event, err error) {
			givenUp = append(givenUp, e)
			assert.ErrorIs(t, err, rpcclient.ErrRejected)
		}})
		outcomes := map[string]error{}
		for _, e := range numbered(0, 200) {
			require.NoError(t, p.SendFunc(t.Context(), e, func(err error) { outcomes[string(e.Body)] = err }))
		}
		require.NoError(t, p.Flush(t.Context()))

		require.Equal(t, numbered(13, 14), givenUp)
		require.Equal(t, bodies(append(numbered(0, 13), numbered(14, 200)...)), bodies(picky.stored))
		require.Len(t, outcomes, 200)
		require.NoError(t, outcomes["12"])
		require.ErrorIs(t, outcomes["13"], rpcclient.ErrRejected)
		require.EqualValues(t, 1, p.Stats().GivenUp)
	})
}

func TestAnEventTooLargeForAClientOfOnesOwnIsSingledOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := clientFunc(func(_ context.Context, events []event.Event) error {
			if holdsThirteen(events) {
				return rpcclient.ErrTooLarge
			}
			return nil
		})
		var givenUp []event.Event
		p := start(t, client, producer.Config{OnRejected: func(e event.Event, _ error) { givenUp = append(givenUp, e) }})
		send(t, p, numbered(0, 20)...)
		require.NoError(t, p.Close(t.Context()))
		require.Equal(t, numbered(13, 14), givenUp)
	})
}

func TestMaxInFlightBoundsConcurrentBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := clientFunc(func(context.Context, []event.Event) error {
			time.Sleep(time.Second)
			return nil
		})
		p, began := start(t, client, producer.Config{MaxInFlight: 3}), time.Now()
		send(t, p, numbered(0, 70)...)
		require.NoError(t, p.Flush(t.Context()))
		require.Equal(t, 3*time.Second, time.Since(began), "seven batches, three at a time")
	})
}

func TestPanicsAreLoggedAndLoseNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stored []string
		var once bool
		client := clientFunc(func(_ context.Context, events []event.Event) error {
			if !once {
				once = true
				panic("from the client")
			}
			stored = append(stored, bodies(events)...)
			return nil
		})
		var log strings.Builder
		p := start(t, client, producer.Config{
			Logger:  slog.New(slog.NewTextHandler(&log, nil)),
			OnError: func(error) { panic("from OnError") },
		})
		outcome := errDown
		require.NoError(t, p.SendFunc(t.Context(), event.NewText("a", nil), func(error) { panic("from done") }))
		require.NoError(t, p.SendFunc(t.Context(), event.NewText("b", nil), func(err error) { outcome = err }))
		require.NoError(t, p.Close(t.Context()))

		require.Equal(t, []string{"a", "b"}, stored)
		require.NoError(t, outcome)
		for _, source := range []string{"the client", "OnError", "done"} {
			require.Contains(t, log.String(), `panic="from `+source)
		}
	})
}

func TestACallbackMayUseTheProducer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, client := newAgent(t)
		p := start(t, client, producer.Config{MaxEvents: 1})
		require.NoError(t, p.SendFunc(t.Context(), event.NewText("first", nil), func(error) {
			assert.EqualValues(t, 1, p.Stats().Stored)
			assert.NoError(t, p.TrySend(event.NewText("second", nil)))
		}))
		events, err := agent.Wait(t.Context(), 2)
		require.NoError(t, err)
		require.Equal(t, []string{"first", "second"}, bodies(events))
	})
}

func TestAClosedClientStopsTheProducerAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, client := newAgent(t)
		agent.Inject(testserver.Hang)
		p := start(t, client, producer.Config{MaxEvents: 5, MaxInFlight: 2})
		send(t, p, numbered(0, 5)...)
		blocked := sendLater(t.Context(), p, event.Event{})
		synctest.Wait()

		require.NoError(t, client.Close())
		require.ErrorIs(t, p.Flush(t.Context()), rpcclient.ErrClosed)
		require.ErrorIs(t, <-blocked, rpcclient.ErrClosed)
		require.ErrorIs(t, p.TrySend(event.Event{}), rpcclient.ErrClosed)
		err := p.Close(t.Context())
		require.ErrorIs(t, err, rpcclient.ErrClosed)
		require.Equal(t, numbered(0, 5), unsent(t, err))
	})
}
