//go:build flood && !race

package rpcserver_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/avro"
	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire/wiretest"
	"example.com/millrace/rpcserver"
)

const (
	crowd     = 2000
	floodTime = 2 * time.Second

	// maxLiveHeap is the default of Limits.TotalBytes. The server controls only
	// that: by default the collector lets the heap double, and one call's buffer
	// may be allocated on top before a collection ends.
	maxLiveHeap = 256 << 20
	maxRSS      = 2*maxLiveHeap + 64<<20

	serverProcessEnv = "RPCSERVER_TEST_PROCESS"
)

func init() {
	if os.Getenv(serverProcessEnv) != "" {
		runServerProcess()
	}
}

// runServerProcess prints its address and serves until its input ends. Then it
// prints the most heap that a collection found in use.
func runServerProcess() {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(l.Addr())
	var peak atomic.Uint64
	go watchLiveHeap(&peak)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		fmt.Println(peak.Load())
		os.Exit(0)
	}()
	discard := rpcserver.HandlerFunc(func(context.Context, []event.Event) error { return nil })
	panic((&rpcserver.Server{Handler: discard, Logger: slog.New(slog.DiscardHandler)}).Serve(l))
}

func watchLiveHeap(peak *atomic.Uint64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for range time.Tick(time.Millisecond) {
		metrics.Read(live)
		peak.Store(max(peak.Load(), live[0].Value.Uint64()))
	}
}

// startServerProcess returns the server's address, and a function that stops it
// and returns its peak memory.
func startServerProcess(t *testing.T) (addr string, stop func() (liveHeap, rss int)) {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = []string{serverProcessEnv + "=1"}, os.Stderr // and no GOGC or GOMEMLIMIT
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		stdin.Close()
		require.NoError(t, cmd.Wait())
	})
	_, err = fmt.Fscanln(stdout, &addr)
	require.NoError(t, err)
	return addr, func() (liveHeap, rss int) {
		rss = peakRSS(t, cmd.Process.Pid)
		require.NoError(t, stdin.Close())
		_, err := fmt.Fscanln(stdout, &liveHeap)
		require.NoError(t, err)
		return liveHeap, rss
	}
}

func peakRSS(t *testing.T, pid int) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(t, err)
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(value, &kibibytes)
	require.NoError(t, err)
	return kibibytes << 10
}

// A flooder uses one connection until it is done, a write fails or ctx ends.
type flooder func(ctx context.Context, conn net.Conn)

// sends writes first, and then more the given number of times.
func sends(first, more []byte, times int) flooder {
	return func(_ context.Context, conn net.Conn) {
		// Thousands of full send buffers would exhaust the kernel's memory for TCP.
		_ = conn.(*net.TCPConn).SetWriteBuffer(32 << 10)
		_, err := conn.Write(first)
		for i := 0; i < times && err == nil; i++ {
			_, err = conn.Write(more)
		}
	}
}

func trickles(data []byte) flooder {
	return func(ctx context.Context, conn net.Conn) {
		for i := 0; i < len(data) && ctx.Err() == nil; i++ {
			if _, err := conn.Write(data[i : i+1]); err != nil {
				return
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// bomb sends a deflate stream that inflates to message, over and over, to 4 GB.
func bomb(t *testing.T, message []byte) flooder {
	t.Helper()
	const headerSize = 2
	stream := deflated(t, message)
	return sends(stream, stream[headerSize:], int(4<<30/int64(len(message))))
}

func TestFloodsLeaveTheProcessSmallAndResponsive(t *testing.T) {
	const large = 60_000_000
	filler := make([]byte, 100_000)
	largeCall := callOfSize(large)
	largeBomb := bomb(t, largeCall)
	for _, tc := range []struct {
		name        string
		connections int
		flood       flooder
	}{
		{"garbage", crowd, sends(nil, bytes.Repeat([]byte("not a frame\n"), 5000), 100)},
		{"claims of 60 MB", crowd, sends(largeCall[:32], nil, 0)},
		{"claims of 60 MB and 1 MB sent", crowd, sends(largeCall[:32], filler, 10)},
		{"claims of 60 MB and 59 MB sent", crowd, sends(largeCall[:32], filler, 590)},
		{"claims of 60 MB in Avro pieces", crowd, sends([]byte{0, 0, 0, 1, 0, 0, 0x1c, 0}, wiretest.Piece(filler[:8192]), 0x1bff)},
		{"claims of 60 kB and nearly all sent", crowd, sends(callOfSize(60_000)[:59_000], nil, 0)},
		{"trickles", crowd, trickles(largeCall)},
		{"one bomb of 60 MB calls", 1, largeBomb},
		{"bombs of 60 MB calls", crowd, largeBomb},
		{"bombs of 2 MB calls", crowd, bomb(t, callOfSize(2_100_000))},
		{"deflated 60 MB calls that stall", crowd, sends(deflated(t, largeCall[:large]), nil, 0)},
		{"deflated 60 kB calls that stall", crowd, sends(deflated(t, callOfSize(60_000)[:60_000]), nil, 0)},
		{"bombs of one endless frame", crowd, bomb(t, slices.Concat([]byte{0, 0, 0, 1, 0, 0xff, 0, 0}, bytes.Repeat(wiretest.Piece(filler), 100)))},
	} {
		t.Run(tc.name, func(t *testing.T) {
			addr, stop := startServerProcess(t)
			ctx, cancel := context.WithCancel(t.Context())
			var flooders sync.WaitGroup
			defer flooders.Wait()
			defer cancel()
			begin := make(chan struct{})
			for range tc.connections {
				conn, err := net.Dial("tcp", addr)
				require.NoError(t, err)
				flooders.Go(func() {
					defer conn.Close()
					context.AfterFunc(ctx, func() { conn.Close() })
					select {
					case <-begin:
						tc.flood(ctx, conn)
						<-ctx.Done()
					case <-ctx.Done():
					}
				})
			}
			close(begin)
			calls, worst := callWithoutPause(t, addr)
			liveHeap, rss := stop()
			t.Logf("peak live heap %d MB and RSS %d MB; the slowest of %d good calls took %v",
				liveHeap/1e6, rss/1e6, calls, worst.Round(time.Millisecond))
			require.Less(t, liveHeap, maxLiveHeap)
			require.Less(t, rss, maxRSS)
		})
	}
}

// callWithoutPause is the good client. Its garbage also drives the server's
// heap up to the collector's goal, as real traffic would.
func callWithoutPause(t *testing.T, addr string) (calls int, worst time.Duration) {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	good, events := newPeer(t, avro.Codec{}, conn), wiretest.Standard(100)
	for end := time.Now().Add(floodTime); time.Now().Before(end); calls++ {
		began := time.Now()
		require.Equal(t, "OK", good.call(events...).Status)
		worst = max(worst, time.Since(began))
	}
	return calls, worst
}
