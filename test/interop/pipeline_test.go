//go:build interop

package interop_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/broker"
	"example.com/millrace/agent/test/internal/hadoop"
)

// A pipeline is a broker and a cluster, between which the example configurations run.
type pipeline struct {
	kafkaRig
	hdfs *hadoop.Cluster
}

func (r kafkaRig) pipelines(t *testing.T) {
	cluster, err := hadoop.Start(t.Context(), t.TempDir(), hadoop.Options{})
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	p := pipeline{r, cluster}
	t.Run("SurvivorTakesOverTheTopic", p.survivorTakesOver)
	t.Run("FilesReachHDFSThroughKillsAndRestarts", p.losesNothing)
}

// An example is a running agent from examples/agents.
type example struct {
	*agentproc.Agent
	launch func() (*agentproc.Agent, error)
}

// runExample runs an example's one agent, with a second file that overrides some keys.
func (p pipeline) runExample(t *testing.T, file, name string, overrides keys) *example {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "examples", "agents", file))
	require.NoError(t, err)
	dir := t.TempDir()
	conf, second := filepath.Join(dir, file), filepath.Join(dir, "overrides.conf")
	require.NoError(t, os.WriteFile(conf, text, 0o600))
	text = fmt.Appendf(nil, "brokers = %s\n", p.Addr(broker.Plaintext))
	for key, value := range overrides {
		text = fmt.Appendf(text, "%s = %s\n", key, value)
	}
	require.NoError(t, os.WriteFile(second, text, 0o600))

	e := &example{launch: func() (*agentproc.Agent, error) {
		return p.millrace.Launch(conf, append(agentproc.Monitored(), "-n", name, "-f", second)...)
	}}
	e.start(t)
	closeAndShowLog(t, e)
	return e
}

func (e *example) start(t *testing.T) {
	t.Helper()
	agent, err := e.launch()
	require.NoError(t, err)
	e.Agent = agent
}

// delivered returns how many events a sink has committed since its agent started.
func (e *example) delivered(t *testing.T, sink string) int64 {
	t.Helper()
	m, err := e.Metrics(t.Context())
	require.NoError(t, err)
	n, err := m.Count("SINK."+sink, "EventDrainSuccessCount")
	require.NoError(t, err)
	return n
}

// hourOf spreads numbered lines over three hours, out of order.
func hourOf(n int) time.Time { return time.Date(2026, time.February, 28, 22+n%3, 0, 0, 0, time.UTC) }

func jsonLine(n int) string {
	return fmt.Sprintf(`{"n":%d,"time":%q}`, n, hourOf(n).Add(time.Duration(n%3600)*time.Second).Format(time.RFC3339))
}

// A tally holds the lines that were sent, and counts how often each has landed.
type tally struct {
	numbers map[string]int
	landed  []int // by number
}

func newTally() *tally { return &tally{numbers: map[string]int{}} }

// next returns n new lines.
func (ta *tally) next(n int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = jsonLine(len(ta.landed))
		ta.numbers[lines[i]] = len(ta.landed)
		ta.landed = append(ta.landed, 0)
	}
	return lines
}

// count takes in a file, which must hold only whole lines that were sent, and returns their numbers.
func (ta *tally) count(t *testing.T, cluster *hadoop.Cluster, file string) (numbers []int) {
	t.Helper()
	text, err := cluster.ReadDecompressed(t.Context(), file)
	require.NoError(t, err, file)
	for line := range strings.Lines(string(text)) {
		n, sent := ta.numbers[strings.TrimSuffix(line, "\n")]
		if !sent {
			t.Fatalf("%s has a line that was never sent: %q", file, line)
		}
		ta.landed[n]++
		numbers = append(numbers, n)
	}
	return numbers
}

func (ta *tally) requireNoneLost(t *testing.T) {
	t.Helper()
	var lost, duplicates int
	for _, times := range ta.landed {
		lost += max(1-times, 0)
		duplicates += max(times-1, 0)
	}
	t.Logf("%d lines were sent: %d lost, %d duplicates", len(ta.landed), lost, duplicates)
	require.Zero(t, lost, "the first is number %d", slices.Index(ta.landed, 0))
}

func (p pipeline) losesNothing(t *testing.T) {
	topic, logs := p.newTopic(t, "events", 3, nil), t.TempDir()
	edge := p.runExample(t, "files-to-kafka.conf", "edge", keys{
		"topic": topic, "logs": logs, "data": t.TempDir(),
		"edge.sources.files.writePosInterval": "10", // lines that are read again would hide a loss
	})
	overrides := keys{"topic": topic, "data": t.TempDir(), "warehouse": p.hdfs.URL + "/events", "loader.sinks.hdfs.hdfs.rollInterval": "3"}
	for key, value := range briefSession {
		overrides["loader.sources.kafka."+key] = value
	}
	loader := p.runExample(t, "kafka-to-hdfs.conf", "loader", overrides)

	lines := newTally()
	log, err := os.Create(filepath.Join(logs, "app.log"))
	require.NoError(t, err)
	defer log.Close()
	write := func(n int) {
		_, err := log.WriteString(strings.Join(lines.next(n), "\n") + "\n")
		require.NoError(t, err)
	}
	// busy returns as soon as a sink is at work on a backlog, so that the next fault finds batches under way.
	busy := func(e *example, sink string) {
		before := e.delivered(t, sink)
		write(40_000)
		eventually(t, "the sink "+sink, func() (bool, error) { return e.delivered(t, sink) > before, nil })
	}

	for range 2 {
		for _, victim := range []struct {
			*example
			sink string
		}{{edge, "kafka"}, {loader, "hdfs"}} {
			busy(victim.example, victim.sink)
			require.NoError(t, victim.Kill())
			write(1000)
			victim.start(t)
		}
	}

	busy(edge, "kafka")
	p.Kill()
	write(1000)
	p.reviver(t)()

	busy(loader, "hdfs")
	require.NoError(t, p.hdfs.StopDataNode(t.Context(), 0))
	write(1000)
	require.NoError(t, p.hdfs.StartDataNode(t.Context(), 0))
	write(1000)

	for file, numbers := range p.requireLanded(t, "/events", lines) {
		for _, n := range numbers {
			if hourOf(n).Format("/events/day=2006-01-02/hour=15") != path.Dir(file) {
				t.Fatalf("%s is in %s", jsonLine(n), file)
			}
		}
	}
	records, err := p.Count(t.Context(), topic)
	require.NoError(t, err)
	t.Logf("%d of the duplicates are in the topic", int(records)-len(lines.landed))
	require.NoError(t, edge.Stop(t.Context()))
	require.NoError(t, loader.Stop(t.Context()))
}

// requireLanded waits until every line is in a finished file below dir and no
// file is in use. It returns the numbers of each file's lines.
func (p pipeline) requireLanded(t *testing.T, dir string, lines *tally) map[string][]int {
	t.Helper()
	finished := map[string][]int{}
	var inUse []hadoop.File
	err := agentproc.Poll(t.Context(), func() (bool, error) {
		files, err := p.hdfs.List(t.Context(), dir)
		inUse = nil
		for _, file := range files {
			if file.Open || path.Ext(file.Path) == ".tmp" {
				inUse = append(inUse, file)
			} else if _, counted := finished[file.Path]; !counted {
				finished[file.Path] = lines.count(t, p.hdfs, file.Path)
			}
		}
		return len(inUse) == 0 && !slices.Contains(lines.landed, 0), err
	})
	assert.NoError(t, err, "files in use: %v", inUse)
	lines.requireNoneLost(t)
	return finished
}

func (p pipeline) survivorTakesOver(t *testing.T) {
	const group = "workers"
	topic := p.newTopic(t, "events", 4, nil)
	run := func(node string) *example {
		overrides := keys{"node": node, "topic": topic, "warehouse": p.hdfs.URL + "/raw"}
		for key, value := range briefSession {
			overrides["worker.channels.kafka."+key] = value
		}
		return p.runExample(t, "scaled-out.conf", "worker", overrides)
	}
	victim, survivor := run("victim"), run("survivor")
	p.awaitShares(t, group, 2, 2)

	lines := newTally()
	p.writeKeyed(t, topic, nil, lines.next(5000))
	p.awaitCommitted(t, group, topic)
	eventually(t, "both to have written a share, and no line twice", func() (bool, error) {
		one, other := victim.delivered(t, "hdfs"), survivor.delivered(t, "hdfs")
		return one > 0 && other > 0 && one+other == 5000, nil
	})

	p.writeKeyed(t, topic, nil, lines.next(20_000))
	require.NoError(t, victim.Kill())
	p.writeKeyed(t, topic, nil, lines.next(5000))
	p.awaitShares(t, group, 4)
	p.awaitCommitted(t, group, topic)
	require.NoError(t, survivor.Stop(t.Context()))

	// The victim's return finishes the file that it had in use.
	victim.start(t)
	p.requireLanded(t, "/raw", lines)
}
