package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/rpcclient"
)

// footprintLoads is the length of the load, in measurements: a heap takes some seconds to grow.
const footprintLoads = 4

var (
	javaFootprint = contender{name: "Java", java: true, prepare: footprintOf(launchJava)}
	ourFootprint  = contender{name: "Millrace", prepare: footprintOf(launchOurs)}
)

func launchJava(l *lab, conf *flume.Conf) (agent, error) {
	return l.release.Launch(conf.Path, "-Xmx"+l.heap)
}

// compareFootprint shows what an agent costs to start and to keep.
func compareFootprint(ctx context.Context, l *lab, s suite) (output, error) {
	c := s.cells[0]
	log.Printf("%s: %s", s.name, c)
	medians, err := l.alternate(ctx, c, s.contenders)
	if err != nil {
		return output{}, err
	}
	java, ours := medians[javaFootprint.name], medians[ourFootprint.name]
	line := func(title string, format func(float64) string, java, ours float64) []string {
		return []string{title, format(java), format(ours), formatRatio(java, ours)}
	}
	figures := table([]string{"Agent", javaFootprint.name, ourFootprint.name, "Java ÷ Millrace"}, [][]string{
		line("From launch to the first acknowledged event", formatTime, java.startUp, ours.startUp),
		line(fmt.Sprintf("Resident memory, idle for %s after that", l.duration), formatBytes, java.idleMemory, ours.idleMemory),
		line(fmt.Sprintf("Peak resident memory in %s of %s", footprintLoads*l.duration, c), formatBytes, java.serverMemory, ours.serverMemory),
	})
	return output{markdown: fmt.Sprintf("%s\nRounds: %d, each with a new process; the figures are medians. %s "+
		"Java has `-Xmx%s`, and its memory under load follows that limit. "+
		"The load is Millrace's client at full speed: %s events a second to Java, from cold, and %s to Millrace.",
		figures, l.rounds, memoryNote, l.heap, formatCount(java.rate), formatCount(ours.rate))}, nil
}

type launcher func(*lab, *flume.Conf) (agent, error)

func footprintOf(launch launcher) preparer {
	return func(_ context.Context, l *lab, c cell) (trial, error) {
		return func(ctx context.Context) (sample, error) { return l.footprint(ctx, c, launch) }, nil
	}
}

// footprint follows one agent from its launch through a rest and a load.
func (l *lab) footprint(ctx context.Context, c cell, launch launcher) (sample, error) {
	conf, err := l.writeConf(c.route)
	if err != nil {
		return sample{}, err
	}
	addr, first := conf.Addr(flowName), c.events()[0]
	client, err := rpcclient.New(c.ClientKeys(l.stores, addr))
	if err != nil {
		return sample{}, err
	}
	defer client.Close()

	begin := time.Now()
	a, err := launch(l, conf)
	if err != nil {
		return sample{}, err
	}
	defer discard(a, conf)
	if err = flume.AwaitListening(ctx, addr); err == nil {
		err = client.Append(ctx, first)
	}
	if err != nil {
		return sample{}, fmt.Errorf("%w\n%s", err, a.Log())
	}
	startUp := time.Since(begin)

	time.Sleep(l.duration)
	idleMemory := residentMemory(a.PID())

	s, err := l.runMillrace(ctx, c, addr, footprintLoads*l.duration)
	if err != nil {
		return sample{}, err
	}
	s.startUp, s.idleMemory, s.serverMemory = float64(startUp), idleMemory, peakMemory(a.PID())
	received, err := stored(ctx, a, c.route)
	if err != nil {
		return sample{}, err
	}
	return s, checkCounts(1+s.acknowledged, received)
}
