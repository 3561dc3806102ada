//go:build unix

package crash_test

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

var (
	rounds = flag.Int("rounds", 12, "times that the agent is killed under load")
	seed   = flag.Uint64("seed", 1, "chooses each round's sink, callers and length")
)

const maxFileSize = 128 << 10

// A siege is one file channel, and what is known of it across its agents' lives.
type siege struct {
	dir      string
	random   *rand.Rand
	ledger   *ledger
	streams  int             // begun so far
	segments map[string]bool // the files of the channel seen after a kill
}

func TestKillUnderLoadLosesNoAcknowledgedEvent(t *testing.T) {
	t.Parallel()
	s := &siege{dir: t.TempDir(), random: rand.New(rand.NewPCG(*seed, 0)), ledger: newLedger(), segments: map[string]bool{}}
	next := testserver.New(t, testserver.WithHandler(s.ledger), testserver.WithLogger(quiet))
	rpcSink := rpcSinkKeys(t, next)
	sinks := []string{"", s.fileSinkKeys(), rpcSink} // with none, a backlog grows

	for round := range *rounds {
		keys := s.channelKeys() + sinks[s.random.IntN(len(sinks))]
		if s.random.IntN(4) == 0 {
			s.killWhileStarting(t, keys)
			s.inspect(t)
		}
		s.killUnderLoad(t, keys)
		s.inspect(t)
		_, fault := s.ledger.progress(0)
		require.NoError(t, fault, "round %d of seed %d", round, *seed)
	}

	s.drain(t, s.channelKeys()+rpcSink)
	summary, err := s.ledger.balance()
	require.NoError(t, err, "seed %d", *seed)
	assert.Greater(t, len(s.segments), *rounds, "segments must roll")
	t.Logf("%d rounds, %d segments seen: %s", *rounds, len(s.segments), summary)
}

func (s *siege) channelKeys() string {
	return fmt.Sprintf(`
agent.channels.held.type = file
agent.channels.held.checkpointDir = %[1]s/checkpoint
agent.channels.held.dataDirs = %[1]s/data
agent.channels.held.capacity = 100000000
agent.channels.held.maxFileSize = %d
`, s.dir, maxFileSize)
}

func (s *siege) fileSinkKeys() string {
	return fmt.Sprintf(`
agent.sinks = out
agent.sinks.out.channel = held
agent.sinks.out.type = file_roll
agent.sinks.out.sink.directory = %s/out
agent.sinks.out.sink.rollInterval = 0
agent.sinks.out.sink.serializer = header_and_text
`, s.dir)
}

// killWhileStarting aims at the recovery from the last kill.
func (s *siege) killWhileStarting(t *testing.T, keys string) {
	t.Helper()
	agent := launch(t, s.dir, keys)
	<-s.moment(20 * time.Millisecond)
	require.NoError(t, agent.Kill())
}

func (s *siege) killUnderLoad(t *testing.T, keys string) {
	t.Helper()
	agent := launch(t, s.dir, keys)
	client := connect(t, agent)

	// The round ends after enough events, or at once if a call fails.
	loading, end := context.WithCancelCause(t.Context())
	defer end(nil)
	var wanted atomic.Int64
	wanted.Store(1000 + s.random.Int64N(5000))
	var callers sync.WaitGroup
	for _, batch := range []int{1, 1, 1 + s.random.IntN(10), 1 + s.random.IntN(100), 1 + s.random.IntN(100), 100} {
		stream := s.newStream()
		callers.Go(func() {
			for n := 0; ; n += batch {
				if err := s.send(t.Context(), client, stream, n, batch); err != nil {
					end(err)
					return
				}
				if wanted.Add(-int64(batch)) <= 0 {
					end(nil)
				}
			}
		})
	}
	<-loading.Done()
	<-s.moment(3 * time.Millisecond) // or every kill would come just after a sync
	killErr := agent.Kill()
	callers.Wait()
	require.NoError(t, killErr)
	requireNoDamage(t, agent)
	require.ErrorIs(t, context.Cause(loading), context.Canceled, "a call failed before the kill\n%s", agent.Log())
}

func (s *siege) moment(within time.Duration) <-chan time.Time {
	return time.After(time.Duration(s.random.Int64N(int64(within))))
}

func (s *siege) newStream() int {
	s.streams++
	return s.streams
}

func (s *siege) send(ctx context.Context, client rpcclient.RpcClient, stream, first, batch int) (err error) {
	if batch == 1 {
		err = client.Append(ctx, numbered(stream, first))
	} else {
		err = client.AppendBatch(ctx, numberedBatch(stream, first, batch))
	}
	if err == nil {
		s.ledger.acknowledge(stream, batch)
	}
	return err
}

// inspect reads what a dead agent left on disk, and takes file_roll's files away.
func (s *siege) inspect(t *testing.T) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if filepath.Ext(path) == ".seg" {
			s.segments[path] = true
		}
		if filepath.Dir(path) != filepath.Join(s.dir, "out") {
			return nil
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(text)) {
			if line, whole := strings.CutSuffix(line, "\n"); whole { // the kill may have cut the last
				s.ledger.arrive(line)
			}
		}
		return os.Remove(path)
	}))
}

// drain runs the agent until a last event has passed through, behind all the others.
func (s *siege) drain(t *testing.T, keys string) {
	t.Helper()
	agent, last := launch(t, s.dir, keys), s.newStream()
	require.NoError(t, s.send(t.Context(), connect(t, agent), last, 0, 1))
	require.NoError(t, agentproc.Poll(t.Context(), func() (bool, error) {
		arrived, fault := s.ledger.progress(last)
		return arrived > 0, fault
	}), agent.Log())
	require.NoError(t, agent.Stop(t.Context()))
	requireNoDamage(t, agent)
}

// requireNoDamage holds that a kill leaves nothing for an operator to look into.
func requireNoDamage(t *testing.T, agent *agentproc.Agent) {
	t.Helper()
	for line := range strings.Lines(agent.Log()) {
		if !strings.Contains(line, "flume.conf:") { // a channel without a sink is warned about
			require.NotRegexp(t, `^\S+ (error|warning): `, line)
		}
	}
}
