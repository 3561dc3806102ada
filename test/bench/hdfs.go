package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/hadoop"
	"example.com/millrace/event"
)

const (
	hdfsBuckets     = 4
	hdfsCapacity    = 100_000
	hdfsLoads       = 2 // the length of a load, in measurements
	hdfsMostBatches = 1200
)

var hdfsFormats = []struct {
	title string
	keys  map[string]string
}{
	{"DataStream, text", map[string]string{"hdfs.fileType": "DataStream"}},
	{"CompressedStream, gzip", map[string]string{"hdfs.fileType": "CompressedStream", "hdfs.codeC": "gzip"}},
	{"SequenceFile", map[string]string{"hdfs.fileType": "SequenceFile"}},
}

// compareHDFS times both agents' HDFS sinks, in turns, on one mini-cluster.
func compareHDFS(ctx context.Context, l *lab, s suite) (output, error) {
	if !l.java {
		return output{markdown: "Not run: the cluster needs Java."}, nil
	}
	release, err := flume.InstallWithStores(ctx)
	if err != nil {
		return output{}, err
	}
	dir, err := os.MkdirTemp(l.dir, "hdfs-")
	if err != nil {
		return output{}, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // the lab tries again when it closes
	cluster, err := hadoop.Start(ctx, dir, hadoop.Options{FullSpeed: true})
	if err != nil {
		return output{}, err
	}
	defer cluster.Close()

	withHadoop := func(_ *lab, conf *flume.Conf) (agent, error) { return release.Launch(conf.Path) }
	var lines [][]string
	for _, format := range hdfsFormats {
		log.Printf("%s: %s", s.name, format.title)
		race := hdfsRace{cluster: cluster, keys: format.keys}
		medians, err := l.alternate(ctx, s.cells[0], []contender{
			{name: "Java", java: true, prepare: race.enter(withHadoop, l.warmUp/2)},
			{name: "Millrace", prepare: race.enter(launchOurs, 0)},
		})
		if err := race.finish(ctx, err); err != nil {
			return output{}, fmt.Errorf("%s: %w", format.title, err)
		}
		java, ours := medians["Java"], medians["Millrace"]
		lines = append(lines, []string{
			format.title, formatCount(java.rate), formatCount(ours.rate), formatRatio(ours.rate, java.rate),
			formatTime(java.cpu), formatTime(ours.cpu), formatRatio(java.cpu, ours.cpu),
		})
	}
	figures := table([]string{
		"Events a second", "Java", "Millrace", "Millrace ÷ Java", "Java's CPU an event", "Millrace's CPU an event", "Java's CPU ÷ Millrace's",
	}, lines)
	return output{markdown: fmt.Sprintf("%s\nRounds: %d, each of about %s and at most %s events; the figures are medians. "+
		"Both agents run the same file: an Avro source, a memory channel of %d events, and an HDFS sink with batches of %d and no rolling. "+
		"Events are log lines of %d bytes, and each batch is spread over %d folders by its timestamps. "+
		"The clock runs until the sink has committed them all, and CPU is that of the agent's whole process. "+
		"The sender and a Hadoop %s mini-cluster with one data node share the machine, and Hadoop's readers count the events in the files. "+
		"Millrace has the data node sync to disk before each commit, and Java does not. "+
		"Java is warmed up for %s, has `-Xmx%s`, and runs without Hadoop's native library.",
		figures, l.rounds, hdfsLoads*l.duration, formatCount(hdfsMostBatches*sinkBatch), hdfsCapacity, sinkBatch,
		s.cells[0].size, hdfsBuckets, hadoop.Version, l.warmUp/2, flume.Heap)}, nil
}

// An hdfsRace is the agents that write one format.
type hdfsRace struct {
	cluster *hadoop.Cluster
	keys    map[string]string
	writers []*hdfsWriter
}

// enter starts an agent, and loads it for warmUp, or at least once to learn its speed.
func (r *hdfsRace) enter(launch launcher, warmUp time.Duration) preparer {
	return func(ctx context.Context, l *lab, c cell) (trial, error) {
		w, err := r.newWriter(l, c)
		if err != nil {
			return nil, err
		}
		if w.agent, err = launch(l, w.conf); err != nil {
			return nil, err
		}
		r.writers = append(r.writers, w)
		if err := flume.AwaitListening(ctx, w.conf.Addr(flowName)); err != nil {
			return nil, err
		}
		try := func(ctx context.Context) (sample, error) { return w.measure(ctx, hdfsLoads*l.duration) }
		_, err = try(ctx)
		for warm := time.Now().Add(warmUp); err == nil && time.Now().Before(warm); {
			_, err = try(ctx)
		}
		return try, err
	}
}

func (r *hdfsRace) newWriter(l *lab, c cell) (*hdfsWriter, error) {
	dir, err := os.MkdirTemp(l.dir, "agent-")
	if err != nil {
		return nil, err
	}
	w := &hdfsWriter{folder: "/" + filepath.Base(dir), cell: c, events: byEventTime(c.events())}
	w.batches = leastBatches
	sink := map[string]string{
		"type": "hdfs", "hdfs.path": r.cluster.URL + w.folder + "/%Y-%m-%d/%H", "hdfs.batchSize": strconv.Itoa(sinkBatch),
		"hdfs.rollInterval": "0", "hdfs.rollSize": "0", "hdfs.rollCount": "0",
		"hdfs.minBlockReplicas": "1", // or Java's sink rolls for want of three data nodes
	}
	maps.Copy(sink, r.keys)
	w.conf, err = flume.WriteConf(dir, map[string]flume.Flow{flowName: {
		Source: c.SourceKeys(l.stores), Channel: map[string]string{"capacity": strconv.Itoa(hdfsCapacity)}, Sink: sink,
	}})
	return w, err
}

// byEventTime gives the events timestamps of their own, with the hours mixed.
func byEventTime(events []event.Event) []event.Event {
	first := time.Date(2025, time.June, 1, 0, 0, 0, 0, time.Local)
	for i := range events {
		at := first.Add(time.Duration(i%hdfsBuckets)*time.Hour + time.Duration(i)*37*time.Millisecond)
		events[i].Headers = slices.Clone(events[i].Headers)
		events[i].Headers.Set("timestamp", strconv.FormatInt(at.UnixMilli(), 10))
	}
	return events
}

// finish ends the agents. Unless err is set already, it checks their files.
func (r *hdfsRace) finish(ctx context.Context, err error) error {
	for _, w := range r.writers {
		if err == nil {
			err = w.verify(ctx, r.cluster)
		}
		discard(w.agent, w.conf)
	}
	return err
}
