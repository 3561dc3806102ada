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
	"path/filepath"
	"regexp"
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
	t.Run("LargeParquetObject", r.largeParquetObjectStaysBounded)
	t.Run("Example", r.exampleGivesHourlyParquet)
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

// feed sends n events to a new agent, and stops it once the sink has taken them. The
// agent's memory and descriptors must stay bounded.
func (r s3Rig) feed(t *testing.T, channel string, n int, next func(i int) event.Event, sink ...keys) {
	t.Helper()
	const maxMemory, maxDescriptors = 300e6, 100
	var memory float64
	var descriptors int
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
	assert.Less(t, memory, maxMemory)
	assert.Less(t, descriptors, maxDescriptors)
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

func (r s3Rig) manyBucketsStayBounded(t *testing.T) {
	const buckets, n = 5000, 400_000
	for name, format := range map[string]keys{"gzip": gzipped, "parquet": {"hdfs.fileType": "Parquet"}} {
		t.Run(name, func(t *testing.T) {
			dir := "many-" + name + "/"
			r.feed(t, "file", n, func(i int) event.Event {
				return event.New(numberedLine(i, 1000), map[string]string{"b": strconv.Itoa(i % buckets)})
			}, r.SinkKeys(dir+"%{b}"), format, keys{"hdfs.rollInterval": "0"})
			assert.Len(t, r.objects(t, dir), buckets)
		})
	}
}

const noiseBytes = 8 << 10

// feedNoise sends bodies that do not compress, with no limit to an object's size. It returns
// their number, and their hash as lines.
func (r s3Rig) feedNoise(t *testing.T, dir string, format keys) (n int, hash []byte) {
	t.Helper()
	n = *s3ObjectMiB << 20 / noiseBytes
	sent, noise := sha256.New(), rand.NewChaCha8([32]byte{})
	r.feed(t, "file", n, func(int) event.Event {
		line := make([]byte, noiseBytes)
		_, _ = noise.Read(line) // it never fails
		line[noiseBytes-1] = '\n'
		sent.Write(line)
		return event.New(line[:noiseBytes-1], nil)
	}, r.SinkKeys(dir), format, keys{"hdfs.rollInterval": "0", "hdfs.rollSize": "0"})
	objects := r.objects(t, dir)
	t.Log("objects:", objects)
	assert.Len(t, objects, *s3ObjectMiB/1024+1)
	r.requireNoUploads(t)
	return n, sent.Sum(nil)
}

func (r s3Rig) largeObjectStaysBounded(t *testing.T) {
	_, sent := r.feedNoise(t, "large/", keys{"hdfs.fileType": "DataStream"})
	stored := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(r.objects(t, "large/"))) {
		require.NoError(t, r.CopyTo(t.Context(), stored, key))
	}
	assert.Equal(t, sent, stored.Sum(nil))
}

func (r s3Rig) largeParquetObjectStaysBounded(t *testing.T) {
	n, _ := r.feedNoise(t, "large-parquet/", keys{"hdfs.fileType": "Parquet", "parquet.columns": "body:binary", "parquet.columns.body.from": "body"})
	assert.Equal(t, fmt.Sprintf("%d|%[1]d|%d", n, n*(noiseBytes-1)), duckDB(t,
		"SELECT count(*), count(DISTINCT md5(body)), sum(octet_length(body)) FROM '"+r.download(t, "large-parquet/")+"/*/*.parquet'"))
}

// download copies objects to a new directory, since DuckDB reads S3 only with an extension
// that it fetches from the internet.
func (r s3Rig) download(t *testing.T, prefix string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for key := range r.objects(t, prefix) {
		path := filepath.Join(dir, key)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		file, err := os.Create(path)
		require.NoError(t, err)
		require.NoError(t, errors.Join(r.CopyTo(t.Context(), file, key), file.Close()))
	}
	return dir
}

func (r s3Rig) startBroker(t *testing.T) kafkaRig {
	t.Helper()
	b, err := broker.Start(t.Context(), t.TempDir(), broker.Options{Settings: keys{"group.min.session.timeout.ms": "1000"}})
	require.NoError(t, err)
	t.Cleanup(b.Close)
	return kafkaRig{Broker: b, millrace: r.millrace}
}

// exampleGivesHourlyParquet runs kafka-to-s3.conf, and the query that its manual page prints.
func (r s3Rig) exampleGivesHourlyParquet(t *testing.T) {
	kafka := r.startBroker(t)
	topic := kafka.newTopic(t, "events", 2, nil)
	var records []broker.Record
	for _, value := range []string{
		`{"time":"2026-03-01T09:59:58Z","user":{"id":7},"action":"buy","total":9.90}`,
		`{"time":"2026-03-01T10:59:59+01:00","user":{"id":8},"action":"buy","total":0.15,"coupon":"SPRING"}`,
		`{"time":"2026-03-01T10:00:00Z","user":{"id":7},"action":"view"}`,
		`{"time":"2026-03-02T09:00:00Z","user":{"id":7},"action":"buy","total":1}`,
		`{"time":"2026-03-01T09:00:00Z","user":{"id":"seven"},"action":"buy","total":1}`,
	} {
		records = append(records, broker.Record{Key: []byte(value), Value: []byte(value)})
	}
	_, err := kafka.Write(t.Context(), topic, nil, records)
	require.NoError(t, err)
	overrides := keys{"topic": topic, "loader.sinks.lake.hdfs.rollInterval": "1"}
	for key, value := range r.SinkKeys("") {
		if strings.HasPrefix(key, "fs.s3a.") {
			overrides["loader.sinks.lake."+key] = value
		}
	}
	pipeline{kafkaRig: kafka}.runExample(t, "kafka-to-s3.conf", "loader", overrides)
	kafka.awaitCommitted(t, "lake", topic)

	page, err := os.ReadFile(filepath.Join("..", "..", "docs", "agent", "parquet.md"))
	require.NoError(t, err)
	dir := r.download(t, "events/")
	query := strings.ReplaceAll(regexp.MustCompile(`SELECT [^;]+`).FindString(string(page)), "s3://lake", dir)
	assert.Equal(t, "09|buy|2|10.05|1\n10|view|1|None|0", duckDB(t, query+" ORDER BY ALL"))
	assert.Equal(t, "4", duckDB(t, "SELECT count(DISTINCT headers['partition'] || ' ' || headers['offset']) FROM '"+dir+"/events/day=*/*/*.parquet'"))
	assert.Len(t, r.objects(t, "events/_millrace/dead-letters/"), 1)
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
	kafka := r.startBroker(t)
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
		_, err := kafka.Write(ctx, topic, nil, records)
		assert.NoError(t, err)
		sent += len(records)
	})
	watched := r.newLedger(t, "kills/")
	stopWatching := every(t, 200*time.Millisecond, func(ctx context.Context) { _ = watched.read(ctx) }) // the store may be down

	random, outages := rand.New(rand.NewPCG(1, 2)), 0
	for kill := range *s3Kills {
		// Each kill finds the group at work, at another point in its objects' lives.
		before, err := kafka.Committed(t.Context(), "lake")
		require.NoError(t, err)
		eventually(t, "the group's progress", func() (bool, error) {
			committed, err := kafka.Committed(t.Context(), "lake")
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
