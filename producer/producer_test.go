package producer_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestFullBatchesLeaveAtOnceAndTheRestLingers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, client := newAgent(t)
		p := start(t, client, producer.Config{Linger: time.Second})
		send(t, p, numbered(0, 250)...)
		time.Sleep(time.Second - time.Nanosecond)
		require.Equal(t, []int{100, 100}, agent.Calls())
		time.Sleep(time.Nanosecond)
		synctest.Wait()
		require.Equal(t, []int{100, 100, 50}, agent.Calls())
		require.Equal(t, bodies(numbered(0, 250)), bodies(agent.Events()))
		require.Equal(t, producer.Stats{Accepted: 250, Stored: 250}, p.Stats())
	})
}

func TestNothingLingersWithoutReason(t *testing.T) {
	small, large := event.Event{}, event.Event{Body: make([]byte, 2<<20)}
	for name, tc := range map[string]struct {
		config producer.Config
		events []event.Event
	}{
		"negative linger": {producer.Config{Linger: -1}, []event.Event{small}},
		"enough bytes":    {producer.Config{}, []event.Event{small, large}},
		"a full buffer":   {producer.Config{MaxEvents: 2}, []event.Event{small, small}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				agent, client := newAgent(t)
				began := time.Now()
				send(t, start(t, client, tc.config), tc.events...)
				synctest.Wait()
				require.Len(t, agent.Events(), len(tc.events))
				require.Zero(t, time.Since(began))
			})
		})
	}
}

func TestEventsArriveAsTheyWereWhenSent(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		repeats := rapid.SampledFrom([]int{0, 1, 127, 128, 5000}).Draw(t, "repeats")
		return strings.Repeat(rapid.StringN(0, 2, -1).Draw(t, "text"), repeats)
	})
	events := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) event.Event {
		return event.NewText(text.Draw(t, "body"), rapid.MapOfN(text, text, 0, 3).Draw(t, "headers"))
	}), 1, 30)

	rapid.Check(t, func(t *rapid.T) {
		var got []event.Event
		client := clientFunc(func(_ context.Context, events []event.Event) error {
			for _, e := range events { // keeping the strings, as a client may
				got = append(got, event.Event{Headers: slices.Clone(e.Headers), Body: bytes.Clone(e.Body)})
			}
			return nil
		})
		p := producer.New(client, producer.Config{MaxBytes: rapid.IntRange(1, 1<<18).Draw(t, "MaxBytes")})
		want := events.Draw(t, "events")
		for _, e := range want {
			reused := e.Clone()
			require.NoError(t, p.Send(t.Context(), reused))
			clear(reused.Body)
			clear(reused.Headers)
		}
		require.NoError(t, p.Close(t.Context()))
		require.Equal(t, bodies(want), bodies(got))
		for i := range want {
			require.Equal(t, want[i].Headers, got[i].Headers)
		}
	})
}

func TestEachOfManySendersKeepsItsOrder(t *testing.T) {
	const senders, each = 8, 500
	agent := testserver.New(t)
	client, err := rpcclient.NewThrift(agent.Addr())
	require.NoError(t, err)
	defer func() { require.NoError(t, client.Close()) }()
	p := start(t, client, producer.Config{MaxEvents: 64})

	var wg sync.WaitGroup
	for sender := range senders {
		wg.Go(func() {
			for i, e := range numbered(0, each) {
				e.Headers.Set("sender", strconv.Itoa(sender))
				err := p.Send(t.Context(), e)
				if i%100 == 0 {
					err = errors.Join(err, p.Flush(t.Context()))
				}
				assert.NoError(t, err)
			}
		})
	}
	wg.Wait()
	require.NoError(t, p.Close(t.Context()))

	bySender := map[event.Header][]event.Event{}
	for _, e := range agent.Events() {
		bySender[e.Headers[0]] = append(bySender[e.Headers[0]], e)
	}
	require.Len(t, bySender, senders)
	for _, events := range bySender {
		require.Equal(t, bodies(numbered(0, each)), bodies(events))
	}
}

func TestAnEventOverTheClientsLimitIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, client := newAgent(t)
		p := start(t, client, producer.Config{MaxBytes: 1000, IDHeader: "id"})
		largest := make([]byte, p.MaxEventSize())
		require.ErrorIs(t, p.Send(t.Context(), event.New(largest, nil)), rpcclient.ErrTooLarge, "the ID counts")
		require.NoError(t, p.Send(t.Context(), event.New(largest[len("id7"):], map[string]string{"id": "7"})))
		require.NoError(t, p.Flush(t.Context()))
		require.Equal(t, producer.Stats{Accepted: 1, Stored: 1, Refused: 1}, p.Stats())
	})
}

func TestIDsAreUniqueAndSurviveRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, client := newAgent(t)
		agent.InjectNext(1, testserver.LoseAnswer)
		for range 2 {
			p := start(t, client, producer.Config{IDHeader: "id"})
			send(t, p, numbered(0, 3)...)
			send(t, p, event.NewText("own", map[string]string{"id": "mine"}))
			require.NoError(t, p.Close(t.Context()))
		}
		events := agent.Events()
		require.Len(t, events, 12)
		require.Equal(t, events[:4], events[4:8])
		require.Equal(t, event.Headers{{Key: "id", Value: "mine"}}, events[3].Headers)
		ids := map[string]bool{}
		for _, e := range events {
			ids[e.Headers.Map()["id"]] = true
		}
		require.Len(t, ids, 2*3+1)
	})
}

func TestSendersWaitForSpaceUntilReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, client := newAgent(t)
		agent.Stop()
		p := start(t, client, producer.Config{MaxEvents: 3})
		send(t, p, numbered(0, 3)...)
		require.ErrorIs(t, p.TrySend(event.Event{}), producer.ErrFull)

		patient := sendLater(t.Context(), p, event.Event{})
		require.ErrorIs(t, p.Send(within(t, time.Second), event.Event{}), context.DeadlineExceeded)
		require.Empty(t, patient)

		closed, began := make(chan error), time.Now()
		go func() { closed <- p.Close(within(t, time.Minute)) }()
		require.ErrorIs(t, <-patient, producer.ErrClosed)
		require.Zero(t, time.Since(began), "senders do not wait for the flush")
		require.Len(t, unsent(t, <-closed), 3)
		require.EqualValues(t, 3, p.Stats().Refused)
	})
}

func TestAnEventOverMaxBytesGoesAloneAndIsNotOvertaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, client := newAgent(t)
		agent.Inject(testserver.Hang)
		p := start(t, client, producer.Config{MaxBytes: 4096})
		large := strings.Repeat("x", 10_000)

		send(t, p, event.NewText("before", nil))
		first := sendLater(t.Context(), p, event.NewText(large, nil))
		synctest.Wait()
		require.ErrorIs(t, p.TrySend(event.Event{}), producer.ErrFull)
		second := sendLater(t.Context(), p, event.NewText("after", nil))
		synctest.Wait()

		agent.Clear()
		require.NoError(t, <-first)
		require.NoError(t, <-second)
		require.NoError(t, p.Close(t.Context()))
		require.Equal(t, []string{"before", large, "after"}, bodies(agent.Events()))
		require.Equal(t, []int{1, 1, 1}, agent.Calls())
	})
}

func TestASenderThatGivesUpLetsTheNextIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, client := newAgent(t)
		agent.Stop()
		p := start(t, client, producer.Config{MaxBytes: 4096})
		send(t, p, event.Event{})
		large := sendLater(within(t, time.Second), p, event.Event{Body: make([]byte, 4096)})
		synctest.Wait()
		send(t, p, event.Event{})
		require.ErrorIs(t, <-large, context.DeadlineExceeded)
	})
}
