package rpcclient_test

import (
	"context"
	"math"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/rpcserver"
	"example.com/millrace/testserver"
)

// queueUp has each body wait, in order, behind a call that holds the only
// connection. It returns their outcomes.
func queueUp(r *rig, s *testserver.Server, p props, waiting []string) (errs []error) {
	client := r.client(merge(hostsOf(s), props{"maxConnections": "1"}, p))
	var outcomes []<-chan error
	for _, body := range slices.Concat([]string{"blocker"}, waiting) {
		outcomes = append(outcomes, goAppend(r.Context(), client, body))
		synctest.Wait()
	}
	require.NoError(r, <-outcomes[0])
	for _, outcome := range outcomes[1:] {
		errs = append(errs, <-outcome)
	}
	return errs
}

func TestAppendsThatWouldQueueAreMerged(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.server()
		s.InjectNext(1, testserver.Delay(time.Millisecond))
		require.Equal(r, make([]error, 25), queueUp(r, s, props{"batch-size": "10"}, numbers(25)))
		require.Equal(r, []int{1, 10, 10, 5}, s.Calls())
		require.Equal(r, numbers(25), bodies(s)[1:])
	})
}

func TestMergedAppendsStayWithin8MiB(t *testing.T) {
	large := string(make([]byte, 3<<20))
	inBubble(t, func(r *rig) {
		s := r.server()
		s.InjectNext(1, testserver.Delay(time.Millisecond))
		require.Equal(r, make([]error, 3), queueUp(r, s, nil, []string{large, large, large}))
		require.Equal(r, []int{1, 2, 1}, s.Calls())
	})
}

func TestALoneAppendDoesNotWaitToBeMerged(t *testing.T) {
	inBubble(t, func(r *rig) {
		took, err := r.appendWithin(time.Hour, r.client(hostsOf(r.server())), "x")
		require.NoError(r, err)
		require.Zero(r, took)
	})
}

func TestOneBadEventFailsOnlyItsCaller(t *testing.T) {
	for bad := range 7 {
		inBubble(t, func(r *rig) {
			stored := make(chan string, 100)
			s := r.server(testserver.WithHandler(rpcserver.HandlerFunc(func(_ context.Context, events []event.Event) error {
				if slices.ContainsFunc(events, func(e event.Event) bool { return string(e.Body) == strconv.Itoa(bad) }) {
					return rpcserver.ErrBusy
				}
				for _, e := range events {
					stored <- string(e.Body)
				}
				return nil
			})))
			s.InjectNext(1, testserver.Delay(time.Millisecond))
			for i, err := range queueUp(r, s, nil, numbers(7)) {
				if i == bad {
					require.ErrorIs(r, err, rpcclient.ErrRejected)
				} else {
					require.NoError(r, err)
				}
			}
			require.Len(r, stored, 7, "the blocker and the good ones, once each")
		})
	}
}

func TestAFullChannelFailsMergedAppendsAfterFourCalls(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.server()
		s.InjectNext(1, testserver.Delay(time.Millisecond))
		s.Inject(testserver.Reject)
		for _, err := range queueUp(r, s, nil, numbers(16)) {
			require.ErrorIs(r, err, rpcclient.ErrRejected)
		}
		require.Equal(r, []int{1, 16, 8, 8, 1}, s.Calls())
	})
}

// smallAgent rejects a call of more than transaction events, or one that would
// take it past capacity.
func smallAgent(r *rig, transaction, capacity int) (s *testserver.Server, stored *[]string) {
	stored = new([]string)
	s = r.server(testserver.WithHandler(rpcserver.HandlerFunc(func(_ context.Context, events []event.Event) error {
		if len(events) > transaction || len(*stored)+len(events) > capacity {
			return rpcserver.ErrBusy
		}
		for _, e := range events {
			*stored = append(*stored, string(e.Body))
		}
		return nil
	})))
	s.InjectNext(1, testserver.Delay(time.Millisecond))
	return s, stored
}

func TestAppendsThatFitAloneAreStoredWhateverTheTransactionCapacity(t *testing.T) {
	for _, transaction := range []int{1, 2, 3, 10, 49, 50} {
		inBubble(t, func(r *rig) {
			s, stored := smallAgent(r, transaction, math.MaxInt)
			require.Equal(r, make([]error, 100), queueUp(r, s, nil, numbers(100)))
			require.ElementsMatch(r, numbers(100), (*stored)[1:])
		})
	}
}

func TestLaterAppendsAreMergedWithinTheTransactionCapacity(t *testing.T) {
	inBubble(t, func(r *rig) {
		s, _ := smallAgent(r, 5, math.MaxInt)
		require.Equal(r, make([]error, 32), queueUp(r, s, props{"batch-size": "16"}, numbers(32)))
		require.Equal(r, []int{1, 16, 8, 8, 1, 4, 4, 4, 3, 4, 4, 4, 4}, s.Calls())
	})
}

func TestAChannelThatFillsMidwayIsNotAskedForEachAppend(t *testing.T) {
	inBubble(t, func(r *rig) {
		s, stored := smallAgent(r, 100, 2)
		errs := queueUp(r, s, nil, numbers(100))
		require.NoError(r, errs[0])
		for _, err := range errs[1:] {
			require.ErrorIs(r, err, rpcclient.ErrRejected)
		}
		require.Equal(r, []string{"blocker", "0"}, *stored)
		require.Equal(r, []int{1, 100, 50, 50, 1, 25, 12, 13, 1}, s.Calls())
	})
}

func TestAHalfThatWasNeverResentIsNotInDoubt(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.server()
		s.InjectNext(1, testserver.Delay(time.Millisecond))
		s.InjectNext(1, testserver.Reject)
		s.Inject(testserver.Hang)
		var inDoubt []int
		for _, err := range queueUp(r, s, nil, numbers(4)) {
			inDoubt = append(inDoubt, r.failure(err).InDoubt)
		}
		require.Equal(r, []int{1, 1, 0, 0}, inDoubt)
	})
}

func TestManyGoroutinesShareAClient(t *testing.T) {
	const callers, each = 32, 50
	onSockets(t, func(r *rig) {
		s := r.server()
		client := r.client(hostsOf(s))
		var running sync.WaitGroup
		for caller := range callers {
			running.Go(func() {
				headers := map[string]string{"caller": strconv.Itoa(caller)}
				for _, body := range numbers(each) {
					if e := event.NewText(body, headers); caller%4 == 0 {
						assert.NoError(r, client.AppendBatch(r.Context(), []event.Event{e}))
					} else {
						assert.NoError(r, client.Append(r.Context(), e))
					}
				}
			})
		}
		running.Wait()

		byCaller := map[string][]string{}
		for _, e := range s.Events() {
			caller, _ := e.Headers.Get("caller")
			byCaller[caller] = append(byCaller[caller], string(e.Body))
		}
		require.Len(r, byCaller, callers)
		for _, got := range byCaller {
			require.Equal(r, numbers(each), got)
		}
	})
}
