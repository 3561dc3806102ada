//go:build unix

package crash_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/event"
	"example.com/millrace/testserver"
)

var memoryRounds = flag.Int("memory-rounds", 4, "times that the agent is killed with each source that can read again, and memory channels")

// An origin is where a source reads from. It returns the source's keys, and a way to add lines.
type origin func(t *testing.T, dir string) (keys string, add func(lines []string) error)

func TestKillWithMemoryChannelsLosesNothingThatASourceCanReadAgain(t *testing.T) {
	t.Parallel()
	for name, origin := range map[string]origin{"TAILDIR": followedFile, "spooldir": spoolDirectory, "kafka": kafkaTopic} {
		for _, selector := range []string{"replicating", "multiplexing"} {
			t.Run(name+"/"+selector, func(t *testing.T) {
				t.Parallel()
				newKillLoop(t, origin, selector).run(*memoryRounds / 2)
			})
		}
	}
}

func followedFile(t *testing.T, dir string) (string, func([]string) error) {
	t.Helper()
	file, err := os.Create(filepath.Join(dir, "app.log"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, file.Close()) })
	return fmt.Sprintf("type = TAILDIR\nfilegroups = f\nfilegroups.f = %[1]s/app.log\npositionFile = %[1]s/positions.json", dir),
		func(lines []string) error {
			_, err := file.WriteString(strings.Join(lines, "\n") + "\n")
			return err
		}
}

func spoolDirectory(t *testing.T, dir string) (string, func([]string) error) {
	t.Helper()
	spool, files := filepath.Join(dir, "spool"), 0
	require.NoError(t, os.Mkdir(spool, 0o700))
	return "type = spooldir\ndeletePolicy = immediate\nspoolDir = " + spool, func(lines []string) error {
		files++
		draft := filepath.Join(dir, "draft")
		if err := os.WriteFile(draft, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
			return err
		}
		return os.Rename(draft, filepath.Join(spool, fmt.Sprintf("%08d.log", files)))
	}
}

func kafkaTopic(t *testing.T, _ string) (string, func([]string) error) {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "logs"))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("logs"))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	// With an instance id, the group does not wait for the member that was killed.
	keys := "type = kafka\nkafka.topics = logs\nkafka.consumer.auto.offset.reset = earliest\n" +
		"kafka.consumer.group.instance.id = only\nkafka.bootstrap.servers = " + cluster.ListenAddrs()[0]
	return keys, func(lines []string) error {
		var records []*kgo.Record
		for _, line := range lines {
			records = append(records, kgo.KeyStringRecord(line[:strings.IndexByte(line, '.')], line))
		}
		return client.ProduceSync(t.Context(), records...).FirstErr()
	}
}

// A destination counts the numbered lines that one sink delivers.
type destination struct {
	addr string
	down atomic.Bool

	mu       sync.Mutex
	seen     map[int]bool
	repeated int
}

func (d *destination) HandleEvents(_ context.Context, events []event.Event) error {
	if d.down.Load() {
		return errors.New("down")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range events {
		number, _, _ := strings.Cut(string(e.Body), ".")
		n, err := strconv.Atoi(number)
		if err != nil || string(e.Body) != numberedLine(n) {
			n = -1
		}
		if d.seen[n] {
			d.repeated++
		}
		d.seen[n] = true
	}
	return nil
}

func numberedLine(n int) string { return fmt.Sprintf("%d.%s", n, strings.Repeat("x", 20+n%60)) }

// The source gets 10,000 lines a second while an agent runs.
const (
	linesAtOnce  = 500
	lineInterval = 50 * time.Millisecond
)

// A killLoop kills one agent again and again. With the multiplexing selector, even
// lines go to the first destination and odd ones to the second.
type killLoop struct {
	t                     *testing.T
	dir, source, selector string
	add                   func([]string) error
	random                *rand.Rand
	destinations          [2]*destination
	written               int
}

func newKillLoop(t *testing.T, from origin, selector string) *killLoop {
	t.Helper()
	l := &killLoop{t: t, dir: t.TempDir(), selector: selector, random: rand.New(rand.NewPCG(*seed, uint64(len(t.Name()))))}
	l.source, l.add = from(t, l.dir)
	for i := range l.destinations {
		d := &destination{seen: map[int]bool{}}
		d.addr = testserver.New(t, testserver.WithHandler(d), testserver.WithLogger(quiet)).Addr()
		l.destinations[i] = d
	}
	return l
}

// configure writes the file. Each call changes the source, a channel, both or neither.
func (l *killLoop) configure() string {
	var conf strings.Builder
	section := func(prefix, keys string) {
		for line := range strings.Lines(keys + "\n") {
			conf.WriteString("agent." + prefix + line)
		}
	}
	section("", "sources = in\nchannels = c0 c1\nsinks = k0 k1")
	section("sources.in.", fmt.Sprintf("%s\nchannels = c0 c1\nbatchSize = %d\nselector.type = %s", l.source, 100+l.random.IntN(2), l.selector))
	if l.selector == "multiplexing" {
		section("sources.in.", "interceptors = i\ninterceptors.i.type = regex_extractor\ninterceptors.i.regex = ([13579])[.]\n"+
			"interceptors.i.serializers = s\ninterceptors.i.serializers.s.name = odd\nselector.header = odd\nselector.default = c0")
		for _, digit := range "13579" {
			section("sources.in.", "selector.mapping."+string(digit)+" = c1")
		}
	}
	for i, d := range l.destinations {
		host, port, _ := net.SplitHostPort(d.addr)
		section(fmt.Sprintf("channels.c%d.", i), fmt.Sprint("type = memory\nkeep-alive = ", 3+l.random.IntN(4)/3))
		section(fmt.Sprintf("sinks.k%d.", i), fmt.Sprintf("type = avro\nchannel = c%d\nhostname = %s\nport = %s", i, host, port))
	}
	path := filepath.Join(l.dir, "flume.conf")
	require.NoError(l.t, os.WriteFile(path, []byte(conf.String()), 0o600))
	return path
}

func (l *killLoop) addLines() {
	lines := make([]string, linesAtOnce)
	for i := range lines {
		lines[i] = numberedLine(l.written + i)
	}
	require.NoError(l.t, l.add(lines))
	l.written += len(lines)
}

// addLinesFor is the load, whose length chooses the moment of what follows.
func (l *killLoop) addLinesFor(longest time.Duration) {
	end := time.After(time.Duration(l.random.Int64N(int64(longest))))
	for ticks := time.Tick(lineInterval); ; {
		select {
		case <-ticks:
			l.addLines()
		case <-end:
			return
		}
	}
}

// missing returns a line that a destination lacks, or -1.
func (l *killLoop) missing(from int) int {
	for i, d := range l.destinations {
		d.mu.Lock()
		for n := from; n < l.written; n++ {
			if !d.seen[n] && (l.selector == "replicating" || n%2 == i) {
				d.mu.Unlock()
				return n
			}
		}
		d.mu.Unlock()
	}
	return -1
}

// recoverAll starts an agent, and waits until it has delivered every line and new ones.
func (l *killLoop) recoverAll(from int) *agentproc.Agent {
	for _, d := range l.destinations {
		d.down.Store(false)
	}
	agent, err := millrace.Launch(l.configure())
	require.NoError(l.t, err)
	l.t.Cleanup(agent.Close)
	l.addLines()
	err = agentproc.Poll(l.t.Context(), func() (bool, error) { return l.missing(from) < 0, nil })
	require.NoError(l.t, err, "line %d never arrived, with seed %d\n%s", l.missing(from), *seed, agent.Log())
	return agent
}

func (l *killLoop) repeats() (total int) {
	for _, d := range l.destinations {
		d.mu.Lock()
		total += d.repeated
		d.mu.Unlock()
	}
	return total
}

func (l *killLoop) run(rounds int) {
	duplicates, reloads := map[bool][]int{}, 0
	agent := l.recoverAll(0)
	for range rounds {
		from, repeatsBefore, anyDown := l.written, l.repeats(), false
		for _, d := range l.destinations {
			down := l.random.IntN(3) == 0
			d.down.Store(down)
			anyDown = anyDown || down
		}
		l.addLinesFor(1600 * time.Millisecond)
		if l.random.IntN(3) == 0 {
			reloads++
			l.configure()
			require.NoError(l.t, syscall.Kill(agent.PID(), syscall.SIGHUP))
			l.addLinesFor(400 * time.Millisecond)
		}
		require.NoError(l.t, agent.Kill())
		require.NotRegexp(l.t, `panic|reload failed|loss `, agent.Log())
		if l.random.IntN(4) == 0 { // this one is killed while it recovers
			second, err := millrace.Launch(l.configure())
			require.NoError(l.t, err)
			l.addLinesFor(100 * time.Millisecond)
			require.NoError(l.t, second.Kill())
		}
		agent = l.recoverAll(from)
		duplicates[anyDown] = append(duplicates[anyDown], l.repeats()-repeatsBefore)
	}
	require.NoError(l.t, agent.Stop(l.t.Context()))
	for _, d := range l.destinations {
		require.False(l.t, d.seen[-1], "a line arrived that was never written")
	}
	l.t.Logf("%d rounds, %d with a reload, %d lines, none lost; duplicates for each kill, at both sinks together: %s with both up, %s with one or both down",
		rounds, reloads, l.written, spread(duplicates[false]), spread(duplicates[true]))
}

func spread(counts []int) string {
	if len(counts) == 0 {
		return "no case"
	}
	slices.Sort(counts)
	return fmt.Sprintf("median %d and most %d", counts[len(counts)/2], counts[len(counts)-1])
}
