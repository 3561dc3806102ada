package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/millrace/agent/test/internal/flume"
)

// onlyCases names a variable that holds a pattern for the titles of the rows to run.
const onlyCases = "BENCH_COMPONENTS"

var componentsSuite = suite{name: "components", run: compareComponents, cells: []cell{standard(sinkBatch, flowCallers)}}

// compareComponents times each built-in component that has no suite of its own.
func compareComponents(ctx context.Context, l *lab, s suite) (output, error) {
	chosen, err := regexp.Compile(os.Getenv(onlyCases))
	if err != nil {
		return output{}, fmt.Errorf("%s: %w", onlyCases, err)
	}
	r := flowRace{lab: l, load: l.duration * 2 / 5}
	if l.java {
		if r.launchJava, err = installAllComponents(ctx); err != nil {
			return output{}, err
		}
	}
	if r.receiver, err = startReceiver(); err != nil {
		return output{}, err
	}
	defer r.receiver.close()

	var titles []string
	lines := map[string][][]string{}
	for _, t := range flowTables {
		t.cases = slices.DeleteFunc(slices.Clone(t.cases), func(c flowCase) bool { return !chosen.MatchString(t.title + ": " + c.title) })
		if len(t.cases) == 0 {
			continue
		}
		log.Printf("%s: %s", s.name, t.title)
		rows, err := r.run(ctx, t.cases)
		if err != nil {
			return output{}, err
		}
		titles, lines[t.title] = append(titles, t.title), append(lines[t.title], rows...)
	}

	var text strings.Builder
	for _, title := range slices.Compact(titles) {
		text.WriteString(table([]string{
			title, "Java, events a second", "Millrace", "Millrace ÷ Java", "Java, CPU an event", "Millrace", "Java ÷ Millrace",
		}, lines[title]) + "\n")
	}
	fmt.Fprintf(&text, "Rounds: %d of %s each; the figures are medians. Each JVM has `-Xmx%s`, and is warmed up for %s on its first flow "+
		"and %s on each other.", l.rounds, r.load, flume.Heap, r.warmUp(0), r.warmUp(1))
	return output{markdown: text.String()}, nil
}

// A flowRace runs cases on both agents.
type flowRace struct {
	*lab
	load       time.Duration // the length of one measurement
	launchJava launcher
	receiver   *receiver
}

// warmUp is Java's load before the nth case of an agent. The first also warms what all flows share.
func (r *flowRace) warmUp(n int) time.Duration {
	if n == 0 {
		return r.lab.warmUp * 2 / 5
	}
	return r.lab.warmUp * 3 / 40
}

// run starts one agent on each side, and returns a line of figures for each case.
func (r *flowRace) run(ctx context.Context, cases []flowCase) (lines [][]string, _ error) {
	var javaFlows []*flow
	if r.java {
		inFlume := slices.Clone(cases)
		for i, c := range inFlume {
			if c.notInFlume {
				inFlume[i] = flowCase{log: c.log}
			}
		}
		flows, stop, err := r.start(ctx, r.launchJava, inFlume)
		if err != nil {
			return nil, err
		}
		defer stop()
		javaFlows = flows
	}
	ourFlows, stop, err := r.start(ctx, launchOurs, cases)
	if err != nil {
		return nil, err
	}
	defer stop()

	for i, c := range cases {
		contenders := []contender{{name: "Millrace", prepare: r.enter(ourFlows[i], r.load/4)}}
		if r.java {
			contenders = slices.Insert(contenders, 0, contender{name: "Java", java: true, prepare: r.enter(javaFlows[i], r.warmUp(i))})
		}
		medians, err := r.alternate(ctx, cell{}, contenders)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.title, err)
		}
		if c.notInFlume {
			c.title += " (Java: the bare flow)"
		}
		java, ours := medians["Java"], medians["Millrace"]
		lines = append(lines, []string{
			c.title, formatCount(java.rate), formatCount(ours.rate), formatRatio(ours.rate, java.rate),
			formatTime(java.cpu), formatTime(ours.cpu), formatRatio(java.cpu, ours.cpu),
		})
		log.Print("  ", strings.Join(lines[i], " | "))
	}
	return lines, nil
}

// start launches an agent that has a flow for each case.
func (r *flowRace) start(ctx context.Context, launch launcher, cases []flowCase) (flows []*flow, stop func(), _ error) {
	dir, err := os.MkdirTemp(r.dir, "agent-")
	if err != nil {
		return nil, nil, err
	}
	names := make([]string, len(cases))
	for i := range names {
		names[i] = fmt.Sprint("f", i)
	}
	ports, err := flume.FreePorts(names...)
	if err != nil {
		return nil, nil, err
	}
	for i, name := range names {
		f := &flow{flowCase: cases[i], name: name, dir: filepath.Join(dir, name), port: ports[name], receiver: r.receiver}
		f.batch = cmp.Or(f.batch, sinkBatch)
		if err := f.makeFiles(ctx); err != nil {
			return nil, nil, err
		}
		flows = append(flows, f)
	}
	conf := &flume.Conf{Path: filepath.Join(dir, "flume.conf")}
	if err := os.WriteFile(conf.Path, []byte(configure(flows)), 0o600); err != nil {
		return nil, nil, err
	}
	a, err := launch(r.lab, conf)
	if err != nil {
		return nil, nil, err
	}
	stop = func() {
		discard(a, conf)
		for _, f := range flows {
			f.close()
		}
	}
	for _, f := range flows {
		f.agent = a
		if err := f.awaitStart(ctx); err != nil {
			defer stop()
			return nil, nil, fmt.Errorf("%s: %w\n%s", f.title, err, logEnd(a))
		}
	}
	return flows, stop, nil
}

// enter readies a flow with a load that is not measured.
func (r *flowRace) enter(f *flow, warmUp time.Duration) preparer {
	return func(ctx context.Context, _ *lab, _ cell) (trial, error) {
		f.makeBatches()
		_, err := f.measure(ctx, warmUp)
		return func(ctx context.Context) (sample, error) { return f.measure(ctx, r.load) }, err
	}
}

// logEnd spares the reader what a logger sink has written.
func logEnd(a agent) string {
	text := a.Log()
	return text[max(0, len(text)-8<<10):]
}

// installAllComponents installs Flume with the jars that only this suite needs.
func installAllComponents(ctx context.Context) (launcher, error) {
	release, err := flume.InstallAll(ctx)
	if err != nil {
		return nil, err
	}
	return func(_ *lab, conf *flume.Conf) (agent, error) {
		return release.Launch(conf.Path, "-Dorg.slf4j.simpleLogger.log.org.apache.flume.sink.LoggerSink=info")
	}, nil
}
