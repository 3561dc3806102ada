//go:build soak && linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/internal/filesys"
)

// A node is one agent with a small disk of its own, across restarts.
type node struct {
	name, dir  string
	host, port string
	binary     agentproc.Binary
	next       []string // where its sinks send, the preferred first
	tails      bool
	extraKeys  string
	reloads    int
	agent      *agentproc.Agent
}

// newNode listens on a host of its own, so that nothing takes its port while it is down.
func newNode(t *testing.T, binary agentproc.Binary, name, host string, next ...string) *node {
	t.Helper()
	listener, err := net.Listen("tcp", host+":0")
	require.NoError(t, err)
	defer listener.Close()
	n := &node{name: name, dir: t.TempDir(), binary: binary, next: next}
	n.host, n.port, _ = net.SplitHostPort(listener.Addr().String())

	require.NoError(t, errors.Join(os.Mkdir(n.disk(), 0o700), os.Mkdir(n.logs(), 0o700)))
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
func (n *node) conf() string { return filepath.Join(n.dir, "flume.conf") }

// configure changes a key of each component at every reload.
func (n *node) configure() error {
	var text strings.Builder
	set := func(key string, value any) { fmt.Fprintf(&text, "agent.%s = %v\n", key, value) }
	sources := "rpc"
	if n.tails {
		sources += " files"
		set("sources.files.type", "TAILDIR")
		set("sources.files.channels", "disk")
		set("sources.files.filegroups", "app")
		set("sources.files.filegroups.app", n.logs()+"/app.log.*")
		set("sources.files.positionFile", n.disk()+"/positions.json")
		set("sources.files.batchSize", 100+n.reloads)
	}
	set("sources", sources)
	set("sources.rpc.type", "avro")
	set("sources.rpc.channels", "disk")
	set("sources.rpc.bind", n.host)
	set("sources.rpc.port", n.port)
	set("sources.rpc.interceptors", "mark")
	set("sources.rpc.interceptors.mark.type", "static")
	set("sources.rpc.interceptors.mark.value", n.reloads)
	set("channels", "disk")
	set("channels.disk.type", "file")
	set("channels.disk.dataDirs", n.disk()+"/data")
	set("channels.disk.minimumRequiredSpace", 0)
	set("channels.disk.capacity", 1_000_000+n.reloads/2)
	var sinks []string
	for i, addr := range n.next {
		name := fmt.Sprint("k", i)
		sinks = append(sinks, name)
		host, port, _ := net.SplitHostPort(addr)
		set("sinks."+name+".type", "avro")
		set("sinks."+name+".channel", "disk")
		set("sinks."+name+".hostname", host)
		set("sinks."+name+".port", port)
		set("sinks."+name+".batch-size", 100+n.reloads)
		set("sinkgroups.all.processor.priority."+name, len(n.next)-i)
	}
	set("sinks", strings.Join(sinks, " "))
	set("sinkgroups", "all")
	set("sinkgroups.all.sinks", strings.Join(sinks, " "))
	set("sinkgroups.all.processor.type", "failover")
	text.WriteString(n.extraKeys)
	return filesys.Replace(n.conf(), n.conf()+".new", []byte(text.String()), 0o600)
}

func (n *node) start(ctx context.Context) (err error) {
	if err := n.configure(); err != nil {
		return err
	}
	if n.agent, err = n.binary.Launch(n.conf(), agentproc.Monitored()...); err != nil {
		return err
	}
	_, err = n.agent.Addr(ctx, "rpc")
	return err
}

// A fault is injected into a node, and ends after the duration d.
type fault struct {
	name        string
	endsProcess bool // which hides any leak in it
	inject      func(n *node, ctx context.Context, d time.Duration) error
}

var faults = []fault{
	{"reloads", false, (*node).reload},
	{"full disks", false, (*node).fillDisk},
	{"kills", true, (*node).kill},
	{"restarts", true, (*node).restart},
}

func (n *node) kill(ctx context.Context, d time.Duration) error {
	if err := n.agent.Kill(); err != nil {
		return err
	}
	time.Sleep(d)
	return n.start(ctx)
}

func (n *node) restart(ctx context.Context, d time.Duration) error {
	if err := n.agent.Stop(ctx); err != nil {
		return err
	}
	time.Sleep(d)
	return n.start(ctx)
}

func (n *node) reload(ctx context.Context, _ time.Duration) error {
	const done = "configuration reloaded"
	before := strings.Count(n.agent.Log(), done)
	n.reloads++
	if err := errors.Join(n.configure(), syscall.Kill(n.agent.PID(), syscall.SIGHUP)); err != nil {
		return err
	}
	return agentproc.Poll(ctx, func() (bool, error) { return strings.Count(n.agent.Log(), done) > before, nil })
}

// fillDisk keeps taking whatever space the agent frees.
func (n *node) fillDisk(_ context.Context, d time.Duration) error {
	filler, err := os.Create(filepath.Join(n.disk(), "filler"))
	if err != nil {
		return err
	}
	block := make([]byte, 64<<10)
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(tick) {
		var err error
		for err == nil {
			_, err = filler.Write(block)
		}
		if !errors.Is(err, syscall.ENOSPC) {
			return errors.Join(err, filler.Close())
		}
	}
	return errors.Join(filler.Close(), os.Remove(filler.Name()))
}
