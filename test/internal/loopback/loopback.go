// Package loopback finds ports for peers, and waits until they listen.
package loopback

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"

	"example.com/millrace/agent/test/internal/agentproc"
)

// Ports are taken in turn from below the range in which the system picks them,
// since a JVM needs seconds to bind one and nothing else may get it meanwhile.
const (
	firstPort = 10_000
	portCount = 20_000
)

var (
	portOffset = rand.Int64N(portCount) // keeps processes apart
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

func freePort() (port string, err error) {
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
			return false, nil //nolint:nilerr // not yet
		}
		return true, conn.Close()
	})
	if err != nil {
		return fmt.Errorf("waiting for %s to listen: %w", addr, err)
	}
	return nil
}
