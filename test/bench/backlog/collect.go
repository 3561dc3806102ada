package backlog

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/internal/flume"
)

const (
	collectCapacity   = 10_000
	collectMaxBatches = 2000
	firstFileBatches  = 400 // so that the file is not finished before its first output is seen
	syslogSenders     = 4
)

// runCollect measures the sources that read lines and send no acknowledgement.
func runCollect(ctx context.Context, h *harness.Harness) (report.Section, error) {
	var pairs []report.Pair
	for _, c := range []struct {
		title   string
		prepare harness.Preparer
	}{
		{"TAILDIR to file_roll", fileSource(taildirKeys)},
		{"spooldir to file_roll", fileSource(spooldirKeys)},
		{"syslogtcp to null", syslogSource(map[string]string{"type": "syslogtcp"})},
		// A batch of this source is at most one read.
		{"multiport_syslogtcp to null", syslogSource(map[string]string{
			"type": "multiport_syslogtcp", "batchSize": strconv.Itoa(batchSize), "readBufferBytes": "65536",
		})},
	} {
		pair, err := h.Compare(ctx, c.title, h.Agents("-Xmx"+h.JavaHeap), c.prepare)
		if err != nil {
			return report.Section{}, err
		}
		pairs = append(pairs, pair)
	}
	return report.Sectionf(report.Comparison("Flow", pairs, report.Memory),
		"Rounds: %d, each a backlog of about %s and at most %s lines; the figures are medians. "+
			"Both agents run the same file, with a memory channel of %d events and batches of %d. Lines have %d bytes, and each is counted. "+
			"A file is timed from its first output, which excludes the wait for a poll, and a long `keep-alive` keeps Java's sink from sleeping. "+
			"Millrace's file_roll syncs to disk, and Java's does not. Syslog is sent as RFC 3164 over %d connections. "+
			"Java is warmed up for %s. It has `-Xmx%s`, and its memory follows that limit.",
		h.Rounds, backlogDuration(h), report.Count(collectMaxBatches*batchSize),
		collectCapacity, batchSize, lineSize, syslogSenders, h.WarmUp/2, h.JavaHeap), nil
}

func taildirKeys(in string) map[string]string {
	return map[string]string{
		"type": "taildir", "filegroups": "logs", "filegroups.logs": filepath.Join(in, `.*`),
		"batchSize": strconv.Itoa(batchSize), "positionFile": in + ".json", "maxBackoffSleep": "250",
	}
}

func spooldirKeys(in string) map[string]string {
	return map[string]string{"type": "spooldir", "spoolDir": in, "batchSize": strconv.Itoa(batchSize)}
}

// fileSource measures a source that reads the files in a directory.
func fileSource(keys func(in string) map[string]string) harness.Preparer {
	return func(ctx context.Context, h *harness.Harness, who harness.Contender) (measure.Trial, error) {
		dir, err := h.TempDir()
		if err != nil {
			return nil, err
		}
		in, out := filepath.Join(dir, "in"), filepath.Join(dir, "out")
		if err := errors.Join(os.Mkdir(in, 0o700), os.Mkdir(out, 0o700)); err != nil {
			return nil, err
		}
		a, err := h.LaunchFlow(who.Launch, flume.Flow{
			Source: keys(in), Channel: harness.MemoryChannel(collectCapacity, batchSize),
			Sink: map[string]string{"type": "file_roll", "sink.directory": out, "sink.rollInterval": "0", "sink.batchSize": strconv.Itoa(batchSize)},
		})
		if err != nil {
			return nil, err
		}
		f := &feeder{Agent: a, batches: firstFileBatches, maxBatches: collectMaxBatches}
		return f.prepare(ctx, h, who, func(ctx context.Context) (measure.Sample, error) { return f.feedFile(ctx, in, out) })
	}
}

func syslogSource(keys map[string]string) harness.Preparer {
	return func(ctx context.Context, h *harness.Harness, who harness.Contender) (measure.Trial, error) {
		a, err := h.LaunchFlow(who.Launch, flume.Flow{
			Source: keys, Channel: harness.MemoryChannel(collectCapacity, batchSize), Sink: harness.NullSink(batchSize),
		})
		if err != nil {
			return nil, err
		}
		f := &feeder{Agent: a, batches: minBatches, maxBatches: collectMaxBatches}
		return f.prepare(ctx, h, who, f.feedSyslog)
	}
}
