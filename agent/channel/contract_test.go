package channel

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func TestContract(t *testing.T) {
	for name, check := range map[string]func(*testing.T, *fixture){
		"events come out as they went in":             keepsEventsAsTheyAre,
		"a take stops at either limit":                stopsATakeAtEitherLimit,
		"rollbacks restore the order":                 restoresTheOrder,
		"only capacity limits a batch":                limitsABatchByCapacityAlone,
		"a commit frees capacity":                     freesCapacityAtTheCommit,
		"waiters are served in turn":                  servesWaitersInTurn,
		"every wait ends":                             endsEveryWait,
		"a put without a reservation makes its own":   reservesForAPut,
		"consumers are woken":                         wakesConsumers,
		"a closed channel refuses everything":         refusesWhenClosed,
		"a restart keeps exactly what is uncommitted": keepsWhatIsUncommitted,
		"a backlog above capacity is delivered":       deliversAboveCapacity,
		"concurrent consumers get each event once":    sharesEventsAmongConsumers,
	} {
		for _, kind := range kinds {
			t.Run(kind+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					check(t, open(t, kind, config.Properties{"capacity": "10000", "transactionCapacity": "100"}))
				})
			})
		}
	}
}

func keepsEventsAsTheyAre(t *testing.T, f *fixture) {
	t.Helper()
	want := []event.Event{
		{Body: []byte{}},
		{Body: []byte{0, 0xff, '\n'}, Headers: event.Headers{{Key: "b", Value: "\xff"}, {Key: "a"}, {Key: "b", Value: "2"}}},
		sized(1 << 20)[0],
	}
	batch := slices.Clone(want)
	require.NoError(t, f.offer(batch))
	require.NoError(t, f.offer(nil))
	clear(batch)
	f.restart()
	require.Equal(t, want, f.drain())
}

func stopsATakeAtEitherLimit(t *testing.T, f *fixture) {
	t.Helper()
	f.put(0, 4)
	f.put(4, 12)
	c, next := f.consumer(), 0
	for _, step := range []struct{ events, bytes, want int }{
		{0, 100, 0}, {2, 100, 2}, {9, 3 * eventBytes, 3}, {9, 2*eventBytes - 1, 1}, {9, 1, 1}, {9, 1000, 5}, {9, 1000, 0},
	} {
		got, err := c.Take(step.events, step.bytes)
		require.NoError(t, err)
		require.Equal(t, numbered(next, next+step.want), append([]event.Event{}, got...), "%+v", step)
		next += step.want
	}
}

func restoresTheOrder(t *testing.T, f *fixture) {
	t.Helper()
	f.put(0, 10)
	a, b := f.consumer(), f.consumer()
	f.take(a, 2)
	f.take(b, 2)
	f.take(a, 2)
	a.Rollback()
	b.Close()
	require.Equal(t, numbered(0, 10), f.drain())
}

func limitsABatchByCapacityAlone(t *testing.T, f *fixture) {
	t.Helper()
	f.put(0, 1000)
	start := time.Now()
	err := f.Reserve(t.Context(), component.Size{Events: 20000}, time.Hour)
	require.ErrorIs(t, err, component.ErrNeverFits)
	require.NotErrorIs(t, err, component.ErrFull)
	require.Zero(t, time.Since(start))
	require.Equal(t, numbered(0, 1000), f.take(f.consumer(), 1000))
}

func freesCapacityAtTheCommit(t *testing.T, f *fixture) {
	t.Helper()
	f.put(0, 9999)
	one := component.SizeOf(numbered(0, 1))
	require.NoError(t, f.Reserve(t.Context(), one, 0))
	require.ErrorIs(t, f.offer(numbered(0, 1)), component.ErrFull)
	f.Unreserve(one)
	f.put(9999, 10000)

	c := f.consumer()
	f.take(c, 5)
	require.ErrorIs(t, f.offer(numbered(0, 1)), component.ErrFull)
	require.EqualValues(t, 10000, f.Fill().Events)
	require.NoError(t, c.Commit())
	require.ErrorIs(t, f.offer(numbered(0, 6)), component.ErrFull)
	f.put(10000, 10005)
	require.Equal(t, numbered(5, 10005), f.drain())
	require.Zero(t, f.Fill().Events)
}

// await starts to wait for capacity, and returns once it is queued.
func (f *fixture) await(ctx context.Context, size component.Size, wait time.Duration) chan error {
	answer := make(chan error, 1)
	go func() { answer <- f.Reserve(ctx, size, wait) }()
	synctest.Wait()
	return answer
}

func servesWaitersInTurn(t *testing.T, f *fixture) {
	t.Helper()
	f.put(0, 10000)
	large := f.await(t.Context(), component.Size{Events: 10}, time.Hour)
	small := f.await(t.Context(), component.Size{Events: 1}, time.Hour)
	c := f.consumer()
	f.take(c, 9)
	require.NoError(t, c.Commit())
	synctest.Wait()
	require.Empty(t, small, "it would fit, but is behind the large one")
	require.ErrorIs(t, f.offer(numbered(0, 1)), component.ErrFull, "nor may a newcomer push in")

	f.take(c, 2)
	require.NoError(t, c.Commit())
	require.NoError(t, <-large)
	require.NoError(t, <-small)
}

func endsEveryWait(t *testing.T, f *fixture) {
	t.Helper()
	f.put(0, 9999)
	start, two := time.Now(), component.Size{Events: 2}
	timed := f.await(t.Context(), two, f.KeepAlive())
	behind := f.await(t.Context(), component.Size{Events: 1}, time.Hour)
	require.ErrorIs(t, <-timed, component.ErrFull)
	require.NoError(t, <-behind)
	require.Equal(t, 3*time.Second, time.Since(start))

	ctx, cancel := context.WithCancel(t.Context())
	cancelled, closed := f.await(ctx, two, time.Hour), f.await(t.Context(), two, time.Hour)
	cancel()
	require.ErrorIs(t, <-cancelled, context.Canceled)
	require.NoError(t, f.Close(context.Background()))
	require.ErrorIs(t, <-closed, component.ErrClosed)
}

func reservesForAPut(t *testing.T, f *fixture) {
	t.Helper()
	events := numbered(0, 6000)
	require.NoError(t, f.Put(t.Context(), events, component.SizeOf(events), nil))
	require.ErrorIs(t, f.Put(t.Context(), events, component.SizeOf(events), nil), component.ErrFull)
	require.Equal(t, events, f.drain())
}

func wakesConsumers(t *testing.T, f *fixture) {
	t.Helper()
	wake := make(chan struct{}, 1)
	waiting, err := f.NewConsumer(wake)
	require.NoError(t, err)
	require.Empty(t, f.take(waiting, 1))
	f.put(0, 1)
	f.put(1, 2)
	require.Len(t, wake, 1)
	<-wake

	other := f.consumer()
	f.take(other, 2)
	require.Empty(t, f.take(waiting, 1))
	other.Rollback()
	require.Len(t, wake, 1)
}

func refusesWhenClosed(t *testing.T, f *fixture) {
	t.Helper()
	f.put(0, 3)
	c, late := f.consumer(), numbered(3, 9000)
	f.take(c, 2)
	require.NoError(t, f.Reserve(t.Context(), component.SizeOf(late), 0))
	require.NoError(t, f.Close(context.Background()))

	require.ErrorIs(t, f.Put(t.Context(), late, component.SizeOf(late), nil), component.ErrClosed)
	require.ErrorIs(t, f.offer(late), component.ErrClosed)
	_, err := f.NewConsumer(nil)
	require.ErrorIs(t, err, component.ErrClosed)
	require.EqualValues(t, 3, f.Fill().Events)

	require.NoError(t, f.Open(t.Context()))
	require.ErrorIs(t, f.Open(t.Context()), errOpen)
	_, err = c.Take(1, 1)
	require.ErrorIs(t, err, component.ErrClosed)
	require.ErrorIs(t, c.Commit(), component.ErrClosed)
	c.Close()
	f.put(3, 10000)
	require.Equal(t, numbered(0, 10000), f.drain())
}

func keepsWhatIsUncommitted(t *testing.T, f *fixture) {
	t.Helper()
	f.put(0, 2000)
	a, b := f.consumer(), f.consumer()
	f.take(a, 3)
	f.take(b, 4)
	f.take(a, 3)
	require.NoError(t, b.Commit())
	f.restart()

	f.put(2000, 2010)
	a, b = f.consumer(), f.consumer()
	f.take(a, 1)
	f.take(b, math.MaxInt)
	require.NoError(t, a.Commit())
	f.restart()

	require.EqualValues(t, 2005, f.Fill().Events)
	require.Equal(t, slices.Concat(numbered(1, 3), numbered(7, 2010)), f.drain())
	f.restart()
	require.Empty(t, f.drain())
}

func deliversAboveCapacity(t *testing.T, f *fixture) {
	t.Helper()
	f.put(0, 500)
	f.props["capacity"] = "10"
	f.restart()
	require.ErrorIs(t, f.offer(numbered(0, 1)), component.ErrFull)
	require.Equal(t, numbered(0, 500), f.drain())
	f.put(0, 10)
}

func sharesEventsAmongConsumers(t *testing.T, f *fixture) {
	t.Helper()
	const sources, each = 4, 3000
	var wg sync.WaitGroup
	for source := range sources {
		wg.Go(func() {
			for batch := range slices.Chunk(numbered(source*each, (source+1)*each), 100) {
				size := component.SizeOf(batch)
				assert.NoError(t, f.Reserve(t.Context(), size, time.Hour))
				assert.NoError(t, f.Put(t.Context(), batch, size, nil))
			}
		})
	}
	var delivered [3][]event.Event
	var count atomic.Int64
	ctx, allDelivered := context.WithCancel(t.Context())
	for i := range delivered {
		wake := make(chan struct{}, 1)
		c, err := f.NewConsumer(wake)
		require.NoError(t, err)
		wg.Go(func() {
			for turn := 1; ctx.Err() == nil; turn++ {
				events, err := c.Take(70, math.MaxInt)
				assert.NoError(t, err)
				runtime.Gosched()
				switch {
				case len(events) == 0:
					select {
					case <-wake:
					case <-ctx.Done():
					}
				case turn%3 == 0:
					c.Rollback()
				default:
					delivered[i] = append(delivered[i], events...)
					assert.NoError(t, c.Commit())
					if count.Add(int64(len(events))) == sources*each {
						allDelivered()
					}
				}
			}
		})
	}
	wg.Wait()
	allDelivered()
	all := slices.Concat(delivered[:]...)
	slices.SortFunc(all, func(a, b event.Event) int { return slices.Compare(a.Body, b.Body) })
	require.Equal(t, numbered(0, sources*each), all)
}
