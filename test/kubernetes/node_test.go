//go:build kubernetes

package kubernetes

import (
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/kubelet"
	"example.com/millrace/rpcserver"
)

var (
	cycles      = flag.Int("cycles", 1, "how often the node goes through its faults")
	cycle       = flag.Duration("cycle", 48*time.Second, "the time for a restart, a kill, and an outage with a kill in it")
	maxFileSize = flag.Int("max-file-size", 1<<20, "the kubelet's containerLogMaxSize, whose default is 10485760")
)

const (
	containers  = 250
	memoryLimit = 128_000_000
	step        = 100 * time.Millisecond
	// grace is how long the agent may need, once its sink is up, for what it has open.
	grace = 10 * time.Second
)

// A node runs containers, and an agent that collects their logs.
type node struct {
	*testing.T
	logDir, conf string
	all          []*container
	receiver     *receiver

	agent  *agentproc.Agent
	exits  []exit
	downAt time.Time // when the sink's last outage began
	losses int       // counted by the agents so far
	peak   int       // the most memory that any of them used
}

type container struct {
	kubelet.Container
	rate int // lines for each step
}

// An exit ends an agent's hold on the files that were deleted from since on.
type exit struct{ since, until time.Time }

func TestANodeLosesOnlyWhatIsDeletedUnreadAndCountsThat(t *testing.T) {
	n := newNode(t)
	for i := range containers {
		c := n.addPod()
		if i < 4 {
			c.rate = 200
		}
	}
	n.start()
	faults := []func(){
		1:  func() { n.stop(false) },
		3:  func() { n.stop(true) },
		5:  func() { n.downAt = time.Now(); n.receiver.down.Store(true) },
		8:  func() { n.stop(true) },
		9:  func() { n.receiver.down.Store(false) },
		11: nil,
	}
	ticker := time.NewTicker(step)
	defer ticker.Stop()
	steps := int(*cycle / step)
	for i := range *cycles * steps {
		<-ticker.C
		if phase := i % steps * len(faults); phase%steps < len(faults) && faults[phase/steps] != nil {
			faults[phase/steps]()
		} else if n.agent == nil && i%20 == 0 {
			n.start()
		}
		n.step(i)
	}
	for _, c := range n.all {
		if c.Running() {
			require.NoError(t, c.Exit())
		}
	}
	n.verify()
}

func newNode(t *testing.T) *node {
	t.Helper()
	dir := t.TempDir()
	n := &node{T: t, logDir: filepath.Join(dir, "pods"), conf: filepath.Join(dir, "flume.conf")}
	n.receiver = &receiver{arrivals: map[string]*[2][]uint8{}, fragments: map[string]string{}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := &rpcserver.Server{Handler: n.receiver, Logger: slog.New(slog.DiscardHandler)}
	go func() { _ = server.Serve(listener) }() // it ends with Close
	t.Cleanup(func() { _ = server.Close() })
	require.NoError(t, os.WriteFile(n.conf, fmt.Appendf(nil, `
agent.sources = r
agent.channels = c
agent.sinks = k
agent.sources.r.type = kubernetes
agent.sources.r.logDir = %s
agent.sources.r.channels = c
agent.channels.c.type = memory
agent.sinks.k.type = avro
agent.sinks.k.hosts = %s
agent.sinks.k.channel = c
`, n.logDir, listener.Addr()), 0o600))
	return n
}

func (n *node) addPod() *container {
	pod := fmt.Sprint("pod-", len(n.all))
	c := &container{Container: kubelet.Container{Pod: pod, Dir: filepath.Join(n.logDir, "default_"+pod+"_uid", "app")}, rate: 1}
	n.all = append(n.all, c)
	require.NoError(n, c.Open())
	return c
}

// step lets each container write. Every second the kubelet rotates, a container restarts,
// a pod starts that lasts a second, and one that ended five seconds ago is removed.
func (n *node) step(i int) {
	for _, c := range n.all {
		if !c.Running() {
			continue
		}
		require.NoError(n, c.Write(c.rate))
		if i%10 == 0 && c.Size >= *maxFileSize {
			require.NoError(n, c.Rotate())
		}
	}
	if i%10 != 0 {
		return
	}
	require.NoError(n, n.all[containers-1-i/10%containers].Restart())
	brief := n.all[containers:]
	if len(brief) > 0 {
		require.NoError(n, brief[len(brief)-1].Exit())
	}
	if len(brief) > 5 {
		require.NoError(n, brief[len(brief)-6].RemovePod())
	}
	n.addPod()
}

func (n *node) start() {
	agent, err := millrace.Launch(n.conf, append(agentproc.Monitored(), fmt.Sprint("--memory-limit=", memoryLimit))...)
	require.NoError(n, err)
	n.Cleanup(agent.Close)
	n.agent = agent
}

var (
	peakMemory = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)
	lossCount  = regexp.MustCompile(`(?m)^millrace_losses_total\{.*\} (\d+)$`)
)

func (n *node) currentLosses() (total int) {
	metrics, err := n.agent.Fetch(n.Context(), "/metrics?format=prometheus")
	require.NoError(n, err)
	for _, match := range lossCount.FindAllSubmatch(metrics, -1) {
		count, _ := strconv.Atoi(string(match[1])) // it is digits
		total += count
	}
	return total
}

func (n *node) stop(kill bool) {
	n.losses += n.currentLosses()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.agent.PID()))
	require.NoError(n, err)
	kB, _ := strconv.Atoi(string(peakMemory.FindSubmatch(status)[1])) // it is digits
	n.peak = max(n.peak, kB<<10)

	since := time.Now()
	if n.receiver.down.Load() {
		since = n.downAt
	}
	if kill {
		require.NoError(n, n.agent.Kill())
	} else {
		require.NoError(n, n.agent.Stop(n.Context()))
	}
	n.agent, n.exits = nil, append(n.exits, exit{since, time.Now().Add(grace)})
}

// A tally is the outcome for all lines.
type tally struct {
	written, repeated, lost int
	lossyPods               map[string]bool
	unexplained             string // a line that should have arrived
}

func (n *node) tally() tally {
	n.receiver.mu.Lock()
	defer n.receiver.mu.Unlock()
	all := tally{lossyPods: map[string]bool{}}
	for _, c := range n.all {
		for stream, lines := range c.Started {
			all.written += lines
			for line := range lines {
				count := n.receiver.count(c.Pod, stream, line)
				all.repeated += max(0, count-1)
				if count > 0 {
					continue
				}
				all.lost, all.lossyPods[c.Pod] = all.lost+1, true
				if !slices.ContainsFunc(c.Files, func(f *kubelet.File) bool { return f.From[stream] <= line && line < f.To[stream] && n.wasOutOfReach(f) }) {
					all.unexplained = fmt.Sprint(c.Pod, " ", kubelet.Streams[stream], " ", line)
				}
			}
		}
	}
	return all
}

// wasOutOfReach reports whether f was deleted when no agent could both read it and deliver it.
func (n *node) wasOutOfReach(f *kubelet.File) bool {
	return slices.ContainsFunc(n.exits, func(e exit) bool { return f.Deleted.After(e.since) && f.Deleted.Before(e.until) })
}

func (n *node) verify() {
	var all tally
	// The last resort is the failure of the assertions below.
	_ = agentproc.Poll(n.Context(), func() (bool, error) {
		all = n.tally()
		return all.unexplained == "" && n.losses+n.currentLosses() >= len(all.lossyPods), nil
	})
	log := n.agent.Log()
	n.stop(false)
	all = n.tally()
	n.Logf("%d lines of %d pods, %d repeated; %d lost from %d pods, and %d losses counted; peak memory %d MB",
		all.written, len(n.all), all.repeated, all.lost, len(all.lossyPods), n.losses, n.peak/1e6)
	require.Empty(n, all.unexplained, log)
	require.GreaterOrEqual(n, n.losses, len(all.lossyPods), log)
	for pod, fragment := range n.receiver.fragments {
		require.True(n, all.lossyPods[pod], "no line was lost, so every event should be whole: %s", fragment)
	}
	require.Less(n, n.peak, memoryLimit)
}
