//go:build interop

package interop_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/s3/s3test"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/broker"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/seaweed"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

var (
	s3Kills     = flag.Int("s3.kills", 4, "how many agents TestS3 kills and replaces")
	s3ObjectMiB = flag.Int("s3.object-mib", 100, "how much TestS3 writes with no roll limit")
)

type s3Rig struct {
	*seaweed.Store
	millrace agentproc.Binary
}

func TestS3(t *testing.T) {
	s3test.Isolate(t)
	store, err := seaweed.Start(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(store.Kill)
	r := s3Rig{store, buildMillrace(t)}
	t.Run("Check", r.checkTriesTheBucket)
	t.Run("DefaultSettings", r.defaultsGiveLargeObjects)
	t.Run("ManyBuckets", r.manyBucketsStayBounded)
	t.Run("LargeObject", r.largeObjectStaysBounded)
	t.Run("Kills", r.killsLoseNothing)
}

var gzipped = keys{"hdfs.fileType": "CompressedStream", "hdfs.codeC": "gzip"}

// conf writes a configuration in a new directory. source may be nil.
func (r s3Rig) conf(t *testing.T, source, channel keys, sink ...keys) string {
	t.Helper()
	dir := t.TempDir()
	var c flume.Components
	if source != nil {
		c.Add("sources", "r", source, keys{"channels": "c"})
	}
	if channel["type"] == "file" {
		channel["dataDirs"], channel["checkpointDir"] = dir+"/data", dir+"/checkpoint"
	}
	c.Add("channels", "c", channel)
	c.Add("sinks", "k", append(sink, keys{"channel": "c"})...)
	path, err := c.Write(dir)
	require.NoError(t, err)
	return path
}

func (r s3Rig) launch(t *testing.T, conf string) *agentproc.Agent {
	t.Helper()
	agent, err := r.millrace.Launch(conf, append(agentproc.Monitored(), "--stop-timeout", "2m")...)
	require.NoError(t, err)
	closeAndShowLog(t, agent)
	return agent
}

func (r s3Rig) objects(t *testing.T, prefix string) map[string]int64 {
	t.Helper()
	sizes, err := r.List(t.Context(), prefix)
	require.NoError(t, err)
	return sizes
}

func (r s3Rig) requireNoUploads(t *testing.T) {
	t.Helper()
	uploads, err := r.Uploads(t.Context())
	require.NoError(t, err)
	require.Zero(t, uploads)
}

func (r s3Rig) checkTriesTheBucket(t *testing.T) {
	for says, wrong := range map[string]keys{
		"":                      nil,
		"NoSuchBucket":          {"hdfs.path": "s3a://other/check"},
		"SignatureDoesNotMatch": {"fs.s3a.secret.key": "another"},
	} {
		conf := r.conf(t, keys{"type": "seq"}, keys{"type": "memory"}, r.SinkKeys("check"), wrong)
		out, err := exec.CommandContext(t.Context(), string(r.millrace), "check", "--connect", "-f", conf).CombinedOutput()
		assert.Equal(t, wrong != nil, err != nil, "%s", out)
		assert.Contains(t, string(out), says)
	}
	require.Empty(t, r.objects(t, "check"))
	r.requireNoUploads(t)
}

// feed sends n events to a new agent, and stops it once the sink has taken them. It
// returns the agent's peak memory in bytes, and the most descriptors seen.
func (r s3Rig) feed(t *testing.T, channel string, n int, next func(i int) event.Event, sink ...keys) (memory float64, descriptors int) {
	t.Helper()
	agent := r.launch(t, r.conf(t, keys{"type": "avro", "bind": "127.0.0.1", "port": "0"}, keys{"type": channel}, sink...))
	addr, err := agent.Addr(t.Context(), "r")
	require.NoError(t, err)
	stopWatching := every(t, 20*time.Millisecond, func(context.Context) {
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", agent.PID())) // it fails once the agent has exited
		memory, descriptors = max(memory, measure.PeakMemory(agent.PID())), max(descriptors, len(open))
	})
	client := newClient(t, rpcclient.Properties{"hosts": "h", "hosts.h": addr})
	for i := 0; i < n; {
		var batch []event.Event
		for ; i < n && len(batch) < 500; i++ {
			batch = append(batch, next(i))
		}
		eventually(t, "capacity in the channel", func() (bool, error) {
			err := client.AppendBatch(t.Context(), batch)
			if errors.Is(err, rpcclient.ErrBusy) {
				return false, nil
			}
			return true, err
		})
	}
	eventually(t, "the sink's takes", func() (bool, error) {
		metrics, err := agent.Metrics(t.Context())
		taken, _ := metrics.Count("SINK.k", "EventDrainAttemptCount")
		return taken >= int64(n), err
	})
	require.NoError(t, agent.Stop(t.Context()))
	stopWatching()
	t.Logf("peak memory %.0f MB, %d descriptors", memory/1e6, descriptors)
	return memory, descriptors
}

// every calls f on a new goroutine, with pauses, until stop is called or the test ends.
func every(t *testing.T, pause time.Duration, f func(context.Context)) (stop func()) {
	t.Helper()
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			f(t.Context())
			select {
			case <-time.After(pause):
			case <-stopped:
				return
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(stopped)
		running.Wait()
	})
	t.Cleanup(stop)
	return stop
}

func numberedLine(i, size int) []byte {
	return fmt.Appendf(nil, "%d %s", i, strings.Repeat("x", size))
}

func (r s3Rig) defaultsGiveLargeObjects(t *testing.T) {
	for channel, most := range map[string]int{"memory": 4, "file": 2} {
		r.feed(t, channel, 120_000, func(i int) event.Event { return event.New(numberedLine(i, 200), nil) }, r.SinkKeys(channel), gzipped)
		objects := r.objects(t, channel+"/")
		assert.LessOrEqual(t, len(objects), most, channel)
		seen := r.newLedger(t, channel+"/")
		require.NoError(t, seen.read(t.Context()))
		assert.Len(t, seen.copies, 120_000)
	}
}

const (
	boundedMemory      = 300e6
	boundedDescriptors = 100
)

func (r s3Rig) manyBucketsStayBounded(t *testing.T) {
	const buckets, n = 5000, 400_000
	memory, descriptors := r.feed(t, "file", n, func(i int) event.Event {
		return event.New(numberedLine(i, 1000), map[string]string{"b": strconv.Itoa(i % buckets)})
	}, r.SinkKeys("many/%{b}"), gzipped, keys{"hdfs.rollInterval": "0"})
	assert.Less(t, memory, boundedMemory)
	assert.Less(t, descriptors, boundedDescriptors)
	assert.Len(t, r.objects(t, "many/"), buckets)
}

func (r s3Rig) largeObjectStaysBounded(t *testing.T) {
	const lineBytes = 8 << 10
	sent, noise := sha256.New(), rand.NewChaCha8([32]byte{})
	memory, descriptors := r.feed(t, "file", *s3ObjectMiB<<20/lineBytes, func(int) event.Event {
		line := make([]byte, lineBytes)
		_, _ = noise.Read(line) // it never fails
		line[lineBytes-1] = '\n'
		sent.Write(line)
		return event.New(line[:lineBytes-1], nil)
	}, r.SinkKeys("large"), keys{"hdfs.fileType": "DataStream", "hdfs.rollInterval": "0", "hdfs.rollSize": "0"})
	assert.Less(t, memory, boundedMemory)
	assert.Less(t, descriptors, boundedDescriptors)

	objects, stored := r.objects(t, "large/"), sha256.New()
	t.Log("objects:", objects)
	assert.Len(t, objects, *s3ObjectMiB/1024+1)
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		require.NoError(t, r.CopyTo(t.Context(), stored, key))
	}
	assert.Equal(t, sent.Sum(nil), stored.Sum(nil))
	r.requireNoUploads(t)
}

// An objectLedger counts the numbered lines in gzipped objects. It reads each object once,
// when it first sees it, and requires it to be whole then.
type objectLedger struct {
	t      *testing.T
	store  *seaweed.Store
	prefix string
	sizes  map[string]int64
	copies map[int]int
}

func (r s3Rig) newLedger(t *testing.T, prefix string) *objectLedger {
	t.Helper()
	return &objectLedger{t: t, store: r.Store, prefix: prefix, sizes: map[string]int64{}, copies: map[int]int{}}
}

// read returns only the store's errors.
func (l *objectLedger) read(ctx context.Context) error {
	sizes, err := l.store.List(ctx, l.prefix)
	for key, size := range sizes {
		if before, ok := l.sizes[key]; ok {
			assert.Equal(l.t, before, size, "%s has changed", key)
			continue
		}
		var packed bytes.Buffer
		if err := l.store.CopyTo(ctx, &packed, key); err != nil {
			return err
		}
		l.sizes[key] = size
		assert.NoError(l.t, l.count(&packed), "%s is not whole", key)
	}
	return err
}

func (l *objectLedger) count(packed io.Reader) error {
	reader, err := gzip.NewReader(packed)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(reader)
	for line := range strings.Lines(string(text)) {
		number, rest, _ := strings.Cut(line, " ")
		n, _ := strconv.Atoi(number)
		if len(rest) != 201 {
			return fmt.Errorf("a damaged line: %q", line)
		}
		l.copies[n]++
	}
	return err
}

func (r s3Rig) killsLoseNothing(t *testing.T) {
	b, err := broker.Start(t.Context(), t.TempDir(), broker.Options{Settings: keys{"group.min.session.timeout.ms": "1000"}})
	require.NoError(t, err)
	t.Cleanup(b.Close)
	kafka := kafkaRig{Broker: b}
	topic := kafka.newTopic(t, "lines", 6, nil)
	member := keys{"kafka.consumer.session.timeout.ms": "1500", "kafka.consumer.heartbeat.interval.ms": "300"}
	start := func(i int) *agentproc.Agent {
		source, channel := kafka.source(topic, "lake", member), keys{"type": "memory"}
		if i%2 == 1 {
			source, channel = nil, kafka.channel(topic, "lake", member, keys{"parseAsFlumeEvent": "false"})
		}
		return r.launch(t, r.conf(t, source, channel, r.SinkKeys("kills/%S"), gzipped, keys{"hdfs.useLocalTimeStamp": "true", "hdfs.rollInterval": "1"}))
	}
	agents := []*agentproc.Agent{start(0), start(1), start(2)}

	sent := 0
	stopSending := every(t, 100*time.Millisecond, func(ctx context.Context) {
		records := make([]broker.Record, 500)
		for i := range records {
			records[i] = broker.Record{Key: []byte(strconv.Itoa(sent + i)), Value: numberedLine(sent+i, 200)}
		}
		_, err := b.Write(ctx, topic, nil, records)
		assert.NoError(t, err)
		sent += len(records)
	})
	watched := r.newLedger(t, "kills/")
	stopWatching := every(t, 200*time.Millisecond, func(ctx context.Context) { _ = watched.read(ctx) }) // the store may be down

	random, outages := rand.New(rand.NewPCG(1, 2)), 0
	for kill := range *s3Kills {
		// Each kill finds the group at work, at another point in its objects' lives.
		before, err := b.Committed(t.Context(), "lake")
		require.NoError(t, err)
		eventually(t, "the group's progress", func() (bool, error) {
			committed, err := b.Committed(t.Context(), "lake")
			return committed > before, err
		})
		time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
		storeIsDown := kill%10 == 2
		if storeIsDown {
			r.Kill()
			outages++
		}
		victim := random.IntN(len(agents))
		require.NoError(t, agents[victim].Kill())
		agents[victim] = start(kill)
		if storeIsDown {
			require.NoError(t, r.Restart(t.Context()))
		}
	}
	stopSending()
	kafka.awaitCommitted(t, "lake", topic)
	for _, agent := range agents {
		require.NoError(t, agent.Kill())
	}
	stopWatching()

	final := r.newLedger(t, "kills/")
	require.NoError(t, final.read(t.Context()))
	require.Subset(t, final.sizes, watched.sizes)
	duplicates := 0
	for n := range sent {
		require.Positive(t, final.copies[n], "line %d is missing", n)
		duplicates += final.copies[n] - 1
	}
	t.Logf("%d kills, %d outages: %d lines in %d objects, %d duplicates", *s3Kills, outages, sent, len(final.sizes), duplicates)
}
