// Package parquet has the suite that compares Parquet files with gzip text.
package parquet

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/flume"
)

// Suite is the package's suite.
var Suite = harness.Suite{Name: "parquet", Run: run}

const (
	inputBytes  = 500_000_000
	sampleLines = 100_000 // more than a compressor or a dictionary can remember
	baseline    = "gzip text"
)

type keys = map[string]string

var formats = []struct {
	title string
	keys  keys
}{
	{baseline, keys{"hdfs.fileType": "CompressedStream", "hdfs.codeC": "gzip"}},
	{"Parquet, snappy", keys{"hdfs.fileType": "Parquet", "parquet.columns": workload.TenColumns}},
	{"Parquet, zstd", keys{"hdfs.fileType": "Parquet", "parquet.columns": workload.TenColumns, "hdfs.codeC": "zstd"}},
}

func run(ctx context.Context, h *harness.Harness) (report.Section, error) {
	input, lines, err := writeInput(h)
	if err != nil {
		return report.Section{}, err
	}
	var contenders []harness.Contender
	sinks, sizes := map[string]keys{}, map[string]int64{}
	for _, f := range formats {
		contenders, sinks[f.title] = append(contenders, harness.Contender{Name: f.title}), f.keys
	}
	medians, err := h.Alternate(ctx, contenders, func(_ context.Context, h *harness.Harness, who harness.Contender) (measure.Trial, error) {
		return func(ctx context.Context) (s measure.Sample, err error) {
			s, sizes[who.Name], err = convert(ctx, h, input, lines, sinks[who.Name])
			return s, err
		}, nil
	})
	if err != nil {
		return report.Section{}, err
	}
	table := report.Table{{"Format", "Lines a second", "÷ " + baseline, "CPU a line", "Peak memory", "Output"}}
	for _, f := range formats {
		s := medians[f.title]
		table.Add(f.title, report.Count(s.Rate), report.Ratio(s.Rate, medians[baseline].Rate), report.Time(s.CPU),
			report.Bytes(s.Memory), report.Bytes(float64(sizes[f.title])))
	}
	return report.Sectionf(table.String(), "Rounds: %d, each a followed file of %s JSON lines with ten fields (%s), through a default memory channel "+
		"to the local disk, timed from launch to the last commit; the figures are medians.",
		h.Rounds, report.Count(float64(lines)), report.Bytes(inputBytes)), nil
}

func writeInput(h *harness.Harness) (path string, lines int64, err error) {
	dir, err := h.TempDir()
	if err != nil {
		return "", 0, err
	}
	file, err := os.Create(filepath.Join(dir, "input.log"))
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	sample, w := workload.Log(workload.TenFields).Events(sampleLines), bufio.NewWriter(file)
	for size := 0; size < inputBytes; lines++ {
		n, _ := fmt.Fprintf(w, "%s\n", sample[lines%sampleLines].Body) // Flush reports any error
		size += max(n, 1)
	}
	return file.Name(), lines, errors.Join(w.Flush(), file.Sync())
}

// convert also returns the size of the output.
func convert(ctx context.Context, h *harness.Harness, input string, lines int64, format keys) (s measure.Sample, size int64, err error) {
	h = h.Scope()
	defer h.Close()
	dir, err := h.TempDir()
	if err != nil {
		return s, 0, err
	}
	const name = harness.FlowName
	output := filepath.Join(dir, "out")
	var c flume.Components
	c.Add("sources", name, keys{
		"type": "taildir", "filegroups": "logs", "filegroups.logs": input, "positionFile": filepath.Join(dir, "positions.json"), "channels": name,
	})
	c.Add("channels", name, keys{"type": "memory"})
	c.Add("sinks", name, format, keys{
		"type": "hdfs", "channel": name, "hdfs.path": "file://" + output, "hdfs.rollCount": "0", "hdfs.rollSize": "128MiB",
		"hdfs.idleTimeout": "100ms", // for the last file
	})
	began := time.Now()
	a, err := h.LaunchComponents(h.MillraceLauncher(), c)
	if err != nil {
		return s, 0, err
	}
	if err := a.Counter(ctx, harness.Takes, name).AwaitExactly(ctx, lines); err != nil {
		return s, 0, a.WithLog(err)
	}
	s = measure.NewSample(lines, time.Since(began), measure.CPUTime(a.PID()))
	s.Memory = measure.PeakMemory(a.PID())

	metrics, err := a.Metrics(ctx)
	if err != nil {
		return s, 0, err
	}
	written, err := metrics.Count("SINK."+name, "EventDrainSuccessCount")
	if err := errors.Join(err, measure.CheckCounts(lines, written), a.Stop(ctx)); err != nil {
		return s, 0, a.WithLog(err)
	}
	files, err := os.ReadDir(output)
	for _, file := range files {
		info, err := file.Info()
		if err != nil {
			return s, 0, err
		}
		size += info.Size()
	}
	return s, size, err
}
