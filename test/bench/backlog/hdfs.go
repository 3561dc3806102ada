package backlog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/hadoop"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

const (
	hdfsBuckets    = 4
	hdfsCapacity   = 100_000
	hdfsMaxBatches = 1200
)

var hdfsCell = workload.Cell{Shape: workload.Shape{Batch: batchSize, Callers: 2}, Input: workload.Input{Size: 200, Headers: 2, Text: true}}

var hdfsFormats = []struct {
	title string
	keys  map[string]string
}{
	{"DataStream, text", map[string]string{"hdfs.fileType": "DataStream"}},
	{"CompressedStream, gzip", map[string]string{"hdfs.fileType": "CompressedStream", "hdfs.codeC": "gzip"}},
	{"SequenceFile", map[string]string{"hdfs.fileType": "SequenceFile"}},
}

// runHDFS measures both agents' HDFS sinks on one mini-cluster.
func runHDFS(ctx context.Context, h *harness.Harness) (report.Section, error) {
	if !h.Java {
		return report.Section{}, fmt.Errorf("%w: the cluster needs Java", harness.ErrSkipped)
	}
	if err := h.UseFlume(ctx, flume.InstallWithStores); err != nil {
		return report.Section{}, err
	}
	dir, err := h.TempDir()
	if err != nil {
		return report.Section{}, err
	}
	cluster, err := hadoop.Start(ctx, dir, hadoop.Options{FullSpeed: true})
	if err != nil {
		return report.Section{}, err
	}
	defer cluster.Close()

	var pairs []report.Pair
	for _, format := range hdfsFormats {
		pair, err := compareFormat(ctx, h, cluster, format.title, format.keys)
		if err != nil {
			return report.Section{}, err
		}
		pairs = append(pairs, pair)
	}
	return report.Sectionf(report.Comparison("Format", pairs, report.CPU),
		"Rounds: %d, each of about %s and at most %s events; the figures are medians. "+
			"Both agents run the same file: an Avro source, a memory channel of %d events, and an HDFS sink with batches of %d and no rolling. "+
			"Events are log lines of %d bytes, and each batch is spread over %d directories by its timestamps. "+
			"The clock runs until the sink has committed them all, and CPU is that of the agent's whole process. "+
			"The sender and a Hadoop %s mini-cluster with one data node share the machine, and Hadoop's readers count the events in the files. "+
			"Millrace has the data node sync to disk before each commit, and Java does not. "+
			"Java is warmed up for %s, has `-Xmx%s`, and runs without Hadoop's native library.",
		h.Rounds, backlogDuration(h), report.Count(hdfsMaxBatches*batchSize), hdfsCapacity, batchSize,
		hdfsCell.Size, hdfsBuckets, hadoop.Version, h.WarmUp/2, flume.Heap), nil
}

// compareFormat has each agent write into a directory of its own, and then checks the files there.
func compareFormat(ctx context.Context, h *harness.Harness, cluster *hadoop.Cluster, title string, keys map[string]string) (report.Pair, error) {
	h = h.Scope() // the agents must outlive the comparison, to close their files
	defer h.Close()
	feeders, batches := map[string]*feeder{}, hdfsBatches()
	pair, err := h.Compare(ctx, title, h.Agents(), func(ctx context.Context, _ *harness.Harness, who harness.Contender) (measure.Trial, error) {
		sink := map[string]string{
			"type": "hdfs", "hdfs.path": cluster.URL + "/" + who.Name + "/%Y-%m-%d/%H", "hdfs.batchSize": strconv.Itoa(batchSize),
			"hdfs.rollInterval": "0", "hdfs.rollSize": "0", "hdfs.rollCount": "0",
			"hdfs.minBlockReplicas": "1", // or else Java's sink rolls, because there are fewer than three data nodes
		}
		maps.Copy(sink, keys)
		a, err := h.LaunchFlow(who.Launch, flume.Flow{
			Source: hdfsCell.SourceKeys(h.Keystores), Channel: harness.MemoryChannel(hdfsCapacity, batchSize), Sink: sink,
		})
		if err != nil {
			return nil, err
		}
		f := &feeder{Agent: a, batches: minBatches, maxBatches: hdfsMaxBatches}
		feeders["/"+who.Name] = f
		return f.prepare(ctx, h, who, func(ctx context.Context) (measure.Sample, error) {
			return f.send(ctx, hdfsCell.Callers, func(times int) error { return appendRepeatedly(ctx, a.Addr, batches, times) })
		})
	})
	if err != nil {
		return pair, err
	}
	for dir, f := range feeders {
		if err := f.checkFiles(ctx, cluster, dir); err != nil {
			return pair, fmt.Errorf("%s: %s: %w", title, dir, err)
		}
	}
	return pair, nil
}

// hdfsBatches returns batches whose events all have different timestamps, spread over the buckets.
func hdfsBatches() [][]event.Event {
	events := hdfsCell.Events()
	first := time.Date(2025, time.June, 1, 0, 0, 0, 0, time.Local)
	for i := range events {
		at := first.Add(time.Duration(i%hdfsBuckets)*time.Hour + time.Duration(i)*37*time.Millisecond)
		events[i].Headers = slices.Clone(events[i].Headers)
		events[i].Headers.Set("timestamp", strconv.FormatInt(at.UnixMilli(), 10))
	}
	return slices.Collect(slices.Chunk(events, batchSize))
}

// appendRepeatedly makes the given number of calls, cycling through batches.
func appendRepeatedly(ctx context.Context, addr string, batches [][]event.Event, times int) error {
	client, err := rpcclient.New(rpcclient.Properties{"hosts": addr, "batch-size": strconv.Itoa(batchSize)})
	if err != nil {
		return err
	}
	defer client.Close()
	for i := range times {
		if err := client.AppendBatch(ctx, batches[i%len(batches)]); err != nil {
			return err
		}
	}
	return nil
}

// checkFiles stops the agent, which closes its files, counts the events in them, and deletes them.
func (f *feeder) checkFiles(ctx context.Context, cluster *hadoop.Cluster, dir string) error {
	if err := f.Stop(ctx); err != nil {
		return err
	}
	files, err := cluster.List(ctx, dir)
	if err != nil {
		return err
	}
	if len(files) < hdfsBuckets {
		return fmt.Errorf("the sink wrote %d files for %d directories", len(files), hdfsBuckets)
	}
	var found int64
	for _, file := range files {
		n, err := cluster.CountEvents(ctx, file.Path)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
		found += n
	}
	return errors.Join(measure.CheckCounts(f.sent, found), cluster.Delete(ctx, dir))
}
