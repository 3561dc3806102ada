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

// chaos injects random faults into servers and connections.
type chaos struct {
	faults atomic.Int64 // injected so far

	mu     sync.Mutex
	random *rand.Rand
}

func (c *chaos) intN(n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.random.IntN(n)
}

// pause waits for a random time up to limit, or until ctx ends.
func pause(ctx context.Context, random *rand.Rand, limit time.Duration) {
	select {
	case <-time.After(time.Duration(random.Int64N(int64(limit)))):
	case <-ctx.Done():
	}
}

// injectFaults makes s alternate between working and failing until ctx ends.
func (c *chaos) injectFaults(ctx context.Context, s *testserver.Server, random *rand.Rand) {
	faults := []testserver.Fault{
		testserver.Reject, testserver.Hang, testserver.Drop, testserver.LoseAnswer, testserver.Delay(15 * time.Millisecond),
	}
	for ctx.Err() == nil {
		pause(ctx, random, 40*time.Millisecond)
		c.faults.Add(1)
		switch roll := random.IntN(100); {
		case roll < 1: // long enough to count as stalled, and to time out
			s.Inject(testserver.Hang)
			pause(ctx, random, 2*requestTimeout)
		case roll < 20:
			s.Stop()
			pause(ctx, random, 30*time.Millisecond)
			for s.Start() != nil && ctx.Err() == nil { // another socket may hold the port for a moment
				pause(ctx, random, 10*time.Millisecond)
			}
		case roll < 60:
			s.Inject(faults[random.IntN(len(faults))])
			pause(ctx, random, 30*time.Millisecond)
		default:
			s.InjectNext(1+random.IntN(3), faults[random.IntN(len(faults))])
			pause(ctx, random, 30*time.Millisecond)
		}
		s.Clear()
	}
}

// dial arranges for half of all connections to be cut in the middle of a frame. It does not
// wrap the others, because the client uses a different code path for a plain socket.
func (c *chaos) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil || c.intN(2) == 0 {
		return conn, err
	}
	return &cutConn{Conn: conn, chaos: c, toWrite: c.intN(200_000), toRead: c.intN(4000)}, nil
}

// A cutConn closes itself after a number of bytes in either direction.
type cutConn struct {
	net.Conn
	chaos           *chaos
	toWrite, toRead int
}

var errCut = errors.New("cut by the test")

func (c *cutConn) Write(p []byte) (int, error) { return c.transfer(c.Conn.Write, p, &c.toWrite) }
func (c *cutConn) Read(p []byte) (int, error)  { return c.transfer(c.Conn.Read, p, &c.toRead) }

func (c *cutConn) transfer(readOrWrite func([]byte) (int, error), p []byte, left *int) (int, error) {
	n, err := readOrWrite(p[:min(len(p), *left)])
	*left -= n
	if *left == 0 && err == nil {
		c.chaos.faults.Add(1)
		c.Close()
		err = errCut
	}
	return n, err
}

// A schedulerDelay measures how late this machine wakes goroutines, so that on
// a busy machine a call does not appear to have missed its deadline.
type schedulerDelay struct{ worst atomic.Int64 }

func (d *schedulerDelay) watch(ctx context.Context) {
	const interval = 5 * time.Millisecond
	for ctx.Err() == nil {
		before := time.Now()
		time.Sleep(interval)
		d.worst.Store(max(d.worst.Load(), int64(time.Since(before)-interval)))
	}
}

func (d *schedulerDelay) tolerance() time.Duration {
	return 250*time.Millisecond + 3*time.Duration(d.worst.Load())
}
