package waitlist_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/waitlist"
)

// A counter is the simplest owner of a list.
type counter struct {
	mu      sync.Mutex
	free    int
	waiters *waitlist.List[int]
}

func newCounter() *counter {
	c := new(counter)
	c.waiters = waitlist.New(&c.mu, func(n int) bool {
		if n > c.free {
			return false
		}
		c.free -= n
		return true
	})
	return c
}

// wait returns once a new goroutine is waiting for n.
func (c *counter) wait(ctx context.Context, n int) <-chan error {
	result := make(chan error, 1)
	go func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		result <- c.waiters.Wait(ctx, n)
	}()
	synctest.Wait()
	return result
}

func (c *counter) release(n int) {
	c.mu.Lock()
	c.free += n
	c.waiters.Admit()
	c.mu.Unlock()
	synctest.Wait()
}

func TestASmallRequestDoesNotPassALargeOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter()
		large, small := c.wait(t.Context(), 5), c.wait(t.Context(), 1)
		c.release(4)
		require.Empty(t, large)
		require.Empty(t, small)
		c.release(2)
		require.NoError(t, <-large)
		require.NoError(t, <-small)
		require.Zero(t, c.free)
	})
}

func TestACancelledWaiterLetsTheNextOneIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter()
		ctx, cancel := context.WithCancel(t.Context())
		large, small := c.wait(ctx, 5), c.wait(t.Context(), 1)
		c.release(1)
		cancel()
		require.ErrorIs(t, <-large, context.Canceled)
		require.NoError(t, <-small)
		require.True(t, c.waiters.Empty())
	})
}

func TestAWaiterThatIsCancelledAndAdmittedAtOnceKeepsItsReservation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCounter()
		ctx, cancel := context.WithCancel(t.Context())
		result := c.wait(ctx, 1)
		c.mu.Lock()
		cancel()
		c.free++
		c.waiters.Admit()
		c.mu.Unlock()
		require.NoError(t, <-result)
		require.Zero(t, c.free)
	})
}

func TestFailEndsEveryWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, errClosed := newCounter(), errors.New("closed")
		first, second := c.wait(t.Context(), 1), c.wait(t.Context(), 2)
		c.mu.Lock()
		c.waiters.Fail(errClosed)
		c.mu.Unlock()
		require.ErrorIs(t, <-first, errClosed)
		require.ErrorIs(t, <-second, errClosed)
	})
}
