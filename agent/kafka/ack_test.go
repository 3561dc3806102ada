package kafka_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/kafka"
	"example.com/millrace/event"
)

type ackedPut struct {
	component.Ack
	bodies []string
}

// A manualOutput is full until the test accepts a put, and leaves its Ack to the test.
type manualOutput struct {
	component.Output
	t    *testing.T
	puts chan ackedPut
	// stop ends the source's Run, and close also closes the source.
	stop, close func()
}

func (o *manualOutput) PutAcked(ctx context.Context, events []event.Event, ack component.Ack) error {
	select {
	case o.puts <- ackedPut{ack, bodiesOf(events)}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (o *manualOutput) accept(want ...string) (done func(error)) {
	o.t.Helper()
	select {
	case put := <-o.puts:
		require.Equal(o.t, want, put.bodies)
		require.True(o.t, put.SkipDisk)
		return put.Done
	case <-time.After(testTimeout):
		require.FailNow(o.t, "no put came", "want %v", want)
		return nil
	}
}

// buildSource makes a source that reads the topic logs in batches of one.
func buildSource(t *testing.T, c *cluster, lines ...string) *builtComponent[component.Source] {
	t.Helper()
	return build(t, kafka.SourceType(), c, append([]string{"kafka.topics = logs", "batchSize = 1", fromStart, fastHeartbeat}, lines...)...)
}

func runSource(t *testing.T, source component.Source) *manualOutput {
	t.Helper()
	o := &manualOutput{t: t, puts: make(chan ackedPut)}
	require.NoError(t, source.Open(t.Context()))
	ctx, cancel := context.WithCancelCause(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, source.Run(ctx, o)) })
	o.stop = func() {
		cancel(&component.Stopping{Deadline: time.Now()})
		running.Wait()
	}
	o.close = sync.OnceFunc(func() {
		o.stop()
		assert.NoError(t, source.Close(context.Background()))
	})
	t.Cleanup(o.close)
	return o
}

func (c *cluster) awaitCommitted(t *testing.T, n int) {
	t.Helper()
	eventually(t, "the offsets are committed", func() bool { return c.committed() == n })
}

func TestOnlySafeOffsetsAreCommittedUntilTheSourceCloses(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.fill("logs", "a", "b", "c", "d", "e", "f")
	out := runSource(t, buildSource(t, c).it)
	first, second, third, fourth, fifth := out.accept("a"), out.accept("b"), out.accept("c"), out.accept("d"), out.accept("e")
	third(nil)
	first(nil)
	c.awaitCommitted(t, 1) // while a put waits

	out.stop()
	second(nil)
	c.awaitCommitted(t, 3)
	fourth(nil)
	out.close()
	fifth(nil)
	assert.Equal(t, 4, c.committed())
}

func TestADiscardedBatchIsReadAgainWithoutItsNeighbours(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.fill("logs", "a", "b", "c")
	out := runSource(t, buildSource(t, c).it)
	first, second, third := out.accept("a"), out.accept("b"), out.accept("c")
	third(nil)
	second(component.ErrDiscarded)
	first(nil)
	second = out.accept("b")
	c.awaitCommitted(t, 1)
	second(nil)
	c.fill("logs", "d")
	out.accept("d")
	c.awaitCommitted(t, 3)
}

func TestARestartOrAReloadResumesFromTheReadPosition(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		reload, otherCommits, otherCluster bool
		keys, next                         string
	}{
		"a restart":                 {next: "c"},
		"a reload":                  {reload: true, next: "c"},
		"another group":             {reload: true, keys: "groupId = other", next: "a"},
		"another cluster":           {reload: true, otherCluster: true, next: "a"},
		"someone else has moved on": {reload: true, otherCommits: true, next: "b"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, kfake.SeedTopics(1, "logs"))
			c.fill("logs", "a", "b", "c")
			source := buildSource(t, c).it
			out := runSource(t, source)
			first, second := out.accept("a"), out.accept("b")
			out.close()

			if tc.otherCommits {
				moved := kadm.Offsets{}
				moved.AddOffset("logs", 0, 1, -1)
				require.NoError(t, kadm.NewClient(c.client).CommitAllOffsets(t.Context(), "flume", moved))
			}
			if tc.otherCluster {
				c = newCluster(t, kfake.SeedTopics(1, "logs"), kfake.ClusterID("other"))
				c.fill("logs", "a")
			}
			if tc.reload {
				previous := source
				source = buildSource(t, c, tc.keys).it
				source.(component.Resumer).ResumeFrom(previous)
			}
			third := runSource(t, source).accept(tc.next)
			if tc.next == "c" {
				third(nil)
				second(nil)
				assert.Zero(t, c.committed())
				first(nil)
				c.awaitCommitted(t, 3)
			}
		})
	}
}

func TestAnAckForARevokedPartitionCommitsNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.fill("logs", "a", "b", "c")
	// The range assignor gives the only partition to the first of the names.
	const shortRebalance, instance = "kafka.consumer.max.poll.interval.ms = 1000", "kafka.consumer.group.instance.id = "
	old := runSource(t, buildSource(t, c, shortRebalance, instance+"2").it)
	first, second, third := old.accept("a"), old.accept("b"), old.accept("c")
	first(nil)
	third(nil)
	runSource(t, buildSource(t, c, shortRebalance, instance+"1").it).accept("b")
	second(nil)
	old.close()
	assert.Equal(t, 1, c.committed())
}

func (p *builtComponent[T]) has(kind string) bool {
	return slices.ContainsFunc(p.health.Conditions(), func(c component.Condition) bool { return c.Kind == kind })
}

func TestFailingCommitsAreAConditionUntilOneWorks(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.fill("logs", "a")
	p := buildSource(t, c)
	done := runSource(t, p.it).accept("a")
	fault := c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.InvalidCommitOffsetSize, Count: -1})
	done(nil)
	eventually(t, "it is raised", func() bool { return p.has("kafka_commit") })
	fault.Remove()
	eventually(t, "it is cleared", func() bool { return !p.has("kafka_commit") })
	assert.Equal(t, 1, c.committed())
}

// panicOn makes the component's next log line with that text panic, and returns where panics go.
func (p *builtComponent[T]) panicOn(text string) <-chan *component.PanicError {
	panics := make(chan *component.PanicError, 1)
	p.goroutines.OnPanic(func(err *component.PanicError) { panics <- err })
	var once sync.Once
	p.onLog = func(line string) {
		if strings.Contains(line, text) {
			once.Do(func() { panic(text) })
		}
	}
	return panics
}

func TestASourceLosesNothingToAPanicWhileFetching(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.fill("logs", "not Avro")
	p := buildSource(t, c, "useFlumeEventFormat = true")
	panics := p.panicOn("Flume's format")
	require.NoError(t, p.it.Open(t.Context()))
	require.Error(t, p.it.Run(t.Context(), &manualOutput{}))
	assert.ErrorContains(t, <-panics, "format")
	require.NoError(t, p.it.Close(context.Background()))
	runSource(t, p.it).accept("not Avro")
}

func TestAPutFailsIfTheChannelsWriterPanics(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, TopLevel: true, Err: kerr.ClusterAuthorizationFailed, Count: -1})
	p := build(t, kafka.ChannelType(), c, "kafka.topic = logs", "parseAsFlumeEvent = false")
	panics := p.panicOn("idempotent")
	for _, works := range []bool{false, true} {
		require.NoError(t, p.it.Open(t.Context()))
		require.Equal(t, works, put(t, p.it, eventsOf("a")...) == nil)
		require.NoError(t, p.it.Close(context.Background()))
	}
	assert.ErrorContains(t, <-panics, "idempotent")
	assert.Equal(t, []string{"a"}, c.values("logs"))
}
