// Package components has the suites that measure the built-in components one at a time:
// beside Java Flume's, and on default settings.
package components

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/loopback"
)

// Suite measures each component that has no suite of its own.
var Suite = harness.Suite{Name: "components", Run: run}

// filterVariable is the environment variable with a pattern for the titles of the rows to run.
const filterVariable = "BENCH_COMPONENTS"

type suite struct {
	agents    []harness.Contender
	receivers *receivers
	load      time.Duration // the length of one measurement
	// Java's warm-up is longer on an agent's first flow, where it also compiles the code that all flows share.
	firstWarmUp, laterWarmUp time.Duration
}

func rowFilter() (*regexp.Regexp, error) {
	filter, err := regexp.Compile(os.Getenv(filterVariable))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filterVariable, err)
	}
	return filter, nil
}

func run(ctx context.Context, h *harness.Harness) (report.Section, error) {
	filter, err := rowFilter()
	if err != nil {
		return report.Section{}, err
	}
	if err := h.UseFlume(ctx, flume.InstallAll); err != nil {
		return report.Section{}, err
	}
	s := suite{
		agents: h.Agents("-Dorg.slf4j.simpleLogger.log.org.apache.flume.sink.LoggerSink=info"),
		load:   h.Duration * 2 / 5, firstWarmUp: h.WarmUp * 2 / 5, laterWarmUp: h.WarmUp * 3 / 40,
	}
	if s.receivers, err = startReceivers(h); err != nil {
		return report.Section{}, err
	}

	var titles, tables []string
	rows := map[string][]report.Pair{}
	for _, t := range flowTables {
		cases := slices.DeleteFunc(slices.Clone(t.cases), func(c flowCase) bool { return !filter.MatchString(t.title + ": " + c.title) })
		if len(cases) == 0 {
			continue
		}
		pairs, err := s.compare(ctx, h, cases)
		if err != nil {
			return report.Section{}, err
		}
		titles, rows[t.title] = append(titles, t.title), append(rows[t.title], pairs...)
	}
	for _, title := range slices.Compact(titles) {
		tables = append(tables, report.Comparison(title, rows[title], report.CPU))
	}
	return report.Sectionf(strings.Join(tables, "\n"), "Rounds: %d of %s each; the figures are medians. Each JVM has `-Xmx%s`, "+
		"and is warmed up for %s on its first flow and %s on each other.", h.Rounds, s.load, flume.Heap, s.firstWarmUp, s.laterWarmUp), nil
}

// compare starts each agent with a flow for each case, and returns a row for each case.
func (s suite) compare(ctx context.Context, h *harness.Harness, cases []flowCase) ([]report.Pair, error) {
	h = h.Scope()
	defer h.Close()
	flows := map[string][]*flow{}
	for _, who := range s.agents {
		var err error
		if flows[who.Name], err = s.start(ctx, h, who, cases); err != nil {
			return nil, err
		}
	}
	var pairs []report.Pair
	javaWarmUp := s.firstWarmUp
	for i, c := range cases {
		if c.notInFlume {
			c.title += " (Java: the bare flow)"
		}
		pair, err := h.Compare(ctx, c.title, s.agents, func(ctx context.Context, _ *harness.Harness, who harness.Contender) (measure.Trial, error) {
			f, warmUp := flows[who.Name][i], s.load/4
			if who.Java {
				warmUp = javaWarmUp
			}
			f.makeBatches()
			_, err := f.measure(ctx, warmUp)
			return func(ctx context.Context) (measure.Sample, error) { return f.measure(ctx, s.load) }, err
		})
		if err != nil {
			return nil, err
		}
		pairs, javaWarmUp = append(pairs, pair), s.laterWarmUp
	}
	return pairs, nil
}

// start launches an agent that has a flow for each case.
func (s suite) start(ctx context.Context, h *harness.Harness, who harness.Contender, cases []flowCase) ([]*flow, error) {
	dir, dirErr := h.TempDir()
	ports, err := loopback.FreePorts(len(cases))
	if err := errors.Join(dirErr, err); err != nil {
		return nil, err
	}
	var flows []*flow
	var file flume.Components
	for i, c := range cases {
		if who.Java && c.notInFlume {
			c = flowCase{log: c.log}
		}
		c.batch = cmp.Or(c.batch, workload.SinkBatch)
		name := fmt.Sprint("f", i)
		f := &flow{flowCase: c, name: name, dir: filepath.Join(dir, name), port: ports[i], receivers: s.receivers}
		if err := f.makeFiles(ctx); err != nil {
			return nil, err
		}
		h.Cleanup(f.close)
		f.configure(&file)
		flows = append(flows, f)
	}
	a, err := h.LaunchComponents(who.Launch, file)
	if err != nil {
		return nil, err
	}
	for _, f := range flows {
		f.agent = a
		if err := f.awaitStart(ctx); err != nil {
			return nil, a.WithLog(fmt.Errorf("%s: %w", f.title, err))
		}
	}
	return flows, nil
}
