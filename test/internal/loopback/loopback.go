// Package loopback finds free ports for child processes, and waits until they listen.
package loopback

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"

	"example.com/millrace/agent/test/internal/agentproc"
)

// Ports are taken in sequence from below the ephemeral range, because a JVM needs
// seconds to bind one, and the system must not assign it to another socket meanwhile.
const (
	firstPort = 10_000
	portCount = 20_000
)

var (
	portOffset = rand.Int64N(portCount) // so that concurrent processes use different ports
	portsTried atomic.Int64
)

// FreePorts finds n ports on which nothing listens.
func FreePorts(n int) ([]string, error) {
	ports := make([]string, n)
	for i := range ports {
		var err error
		if ports[i], err = freePort(); err != nil {
			return nil, fmt.Errorf("finding a free port: %w", err)
		}
	}
	return ports, nil
}

// FreeAddrs is like [FreePorts], and returns host:port addresses.
func FreeAddrs(n int) ([]string, error) {
	addrs, err := FreePorts(n)
	for i, port := range addrs {
		addrs[i] = "127.0.0.1:" + port
	}
	return addrs, err
}

func freePort() (port string, err error) {
	if runtime.GOOS == "linux" { // elsewhere net.Listen may take this lock itself
		// A child that is forked while the listener is open would hold the port until its exec.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	for range 100 {
		port = strconv.FormatInt(firstPort+(portOffset+portsTried.Add(1))%portCount, 10)
		var l net.Listener
		if l, err = net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			return port, l.Close()
		}
	}
	return "", err
}

// Await returns once addr accepts a connection, and gives up after a minute.
func Await(ctx context.Context, addr string) error {
	err := agentproc.Poll(ctx, func() (bool, error) {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return false, nil //nolint:nilerr // not listening yet
		}
		return true, conn.Close()
	})
	if err != nil {
		return fmt.Errorf("waiting for %s to listen: %w", addr, err)
	}
	return nil
}
