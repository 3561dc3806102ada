package fault

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/testserver"
)

// chaos does random harm to servers and connections.
type chaos struct {
	faults atomic.Int64 // done so far

	mu     sync.Mutex
	random *rand.Rand
}

func (c *chaos) intN(n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.random.IntN(n)
}

// torment alternates health and faults on s until ctx ends.
func (c *chaos) torment(ctx context.Context, s *testserver.Server, random *rand.Rand) {
	rest := func(most time.Duration) {
		select {
		case <-time.After(time.Duration(random.Int64N(int64(most)))):
		case <-ctx.Done():
		}
	}
	faults := []testserver.Fault{
		testserver.Reject, testserver.Hang, testserver.Drop, testserver.LoseAnswer, testserver.Delay(15 * time.Millisecond),
	}
	for ctx.Err() == nil {
		rest(40 * time.Millisecond)
		c.faults.Add(1)
		switch roll := random.IntN(100); {
		case roll < 1: // long enough to count as stalled, and to time out
			s.Inject(testserver.Hang)
			rest(2 * requestTimeout)
		case roll < 20:
			s.Stop()
			rest(30 * time.Millisecond)
			for s.Start() != nil && ctx.Err() == nil { // another socket may hold the port for a moment
				rest(10 * time.Millisecond)
			}
		case roll < 60:
			s.Inject(faults[random.IntN(len(faults))])
			rest(30 * time.Millisecond)
		default:
			s.InjectNext(1+random.IntN(3), faults[random.IntN(len(faults))])
			rest(30 * time.Millisecond)
		}
		s.Clear()
	}
}

// dial dooms half of all connections to be cut in the middle of a frame. It
// leaves the others bare, since only on those do callers make their own calls.
func (c *chaos) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil || c.intN(2) == 0 {
		return conn, err
	}
	return &doomedConn{Conn: conn, chaos: c, toWrite: c.intN(200_000), toRead: c.intN(4000)}, nil
}

type doomedConn struct {
	net.Conn
	chaos           *chaos
	toWrite, toRead int
}

var errCut = errors.New("cut by the test")

func (c *doomedConn) Write(p []byte) (int, error) { return c.pass(c.Conn.Write, p, &c.toWrite) }
func (c *doomedConn) Read(p []byte) (int, error)  { return c.pass(c.Conn.Read, p, &c.toRead) }

func (c *doomedConn) pass(transfer func([]byte) (int, error), p []byte, left *int) (int, error) {
	n, err := transfer(p[:min(len(p), *left)])
	if *left -= n; *left == 0 && err == nil {
		c.chaos.faults.Add(1)
		c.Close()
		err = errCut
	}
	return n, err
}

// A witness measures how late this machine wakes goroutines, so that a busy
// one does not make a call seem to have outlived its deadline.
type witness struct{ worst atomic.Int64 }

func (w *witness) watch(ctx context.Context) {
	const interval = 5 * time.Millisecond
	for ctx.Err() == nil {
		before := time.Now()
		time.Sleep(interval)
		w.worst.Store(max(w.worst.Load(), int64(time.Since(before)-interval)))
	}
}

func (w *witness) allowance() time.Duration {
	return 250*time.Millisecond + 3*time.Duration(w.worst.Load())
}
