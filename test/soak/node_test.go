//go:build soak && linux

package soak

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/internal/filesys"
)

// A node is one agent with a small disk of its own, across restarts.
type node struct {
	name, dir  string
	host, port string
	tier       func(*config)
	extraKeys  string
	reloads    int
	agent      *agentproc.Agent
}

// newNode listens on a host of its own, so that nothing takes its port while it is down.
func newNode(t *testing.T, name, host string, tier func(*config)) *node {
	t.Helper()
	listener, err := net.Listen("tcp", host+":0")
	require.NoError(t, err)
	defer listener.Close()
	n := &node{name: name, dir: t.TempDir(), tier: tier}
	n.host, n.port, _ = net.SplitHostPort(listener.Addr().String())

	require.NoError(t, errors.Join(os.Mkdir(n.disk(), 0o700), os.Mkdir(n.logs(), 0o700), os.Mkdir(n.pods(), 0o700)))
	require.NoError(t, syscall.Mount("tmpfs", n.disk(), "tmpfs", 0, "size=256m"), "run this with make soak")
	t.Cleanup(func() {
		if n.agent != nil {
			n.agent.Close()
		}
		require.NoError(t, syscall.Unmount(n.disk(), 0))
	})
	return n
}

func (n *node) addr() string { return net.JoinHostPort(n.host, n.port) }
func (n *node) disk() string { return filepath.Join(n.dir, "state") }
func (n *node) logs() string { return filepath.Join(n.dir, "logs") }
func (n *node) pods() string { return filepath.Join(n.dir, "pods") }
func (n *node) conf() string { return filepath.Join(n.dir, "flume.conf") }

func (n *node) configure() error {
	c := config{node: n}
	n.tier(&c)
	c.WriteString(n.extraKeys)
	return filesys.Replace(n.conf(), n.conf()+".new", []byte(c.String()), 0o600)
}

func (n *node) start(ctx context.Context) (err error) {
	if err := n.configure(); err != nil {
		return err
	}
	if n.agent, err = millrace.Launch(n.conf(), agentproc.Monitored()...); err != nil {
		return err
	}
	_, err = n.agent.Addr(ctx, "rpc")
	return err
}

// held returns how many events the node's channels hold, with those in flight.
func (n *node) held(ctx context.Context) (total int64, err error) {
	metrics, err := n.agent.Metrics(ctx)
	if err != nil {
		return 0, err
	}
	for component := range metrics {
		if strings.HasPrefix(component, "CHANNEL.") {
			size, err := metrics.Count(component, "ChannelSize")
			if err != nil {
				return 0, err
			}
			total += size
		}
	}
	return total, nil
}
