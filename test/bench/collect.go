package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
)

const (
	collectCapacity = 10_000
	collectLoads    = 2 // the length of a backlog, in measurements

	// Backlogs are whole batches, or Java's sink would wait for the rest of the last.
	leastBatches = 40
	firstBatches = 400 // of a file, which must outlast the wait for its first output
	mostBatches  = 2000
)

var (
	javaCollects = contender{name: "Java", java: true, prepare: collecting(launchJava, true)}
	oursCollects = contender{name: "Millrace", prepare: collecting(launchOurs, false)}
)

// compareCollect times the sources that take lines and give no answer.
func compareCollect(ctx context.Context, l *lab, s suite) (output, error) {
	var lines [][]string
	for _, c := range s.cells {
		log.Printf("%s: %s", s.name, c.transportTitle())
		medians, err := l.alternate(ctx, c, s.contenders)
		for _, each := range l.collectors {
			discard(each.agent, each.conf)
		}
		l.collectors = nil
		if err != nil {
			return output{}, fmt.Errorf("%s: %w", c.transportTitle(), err)
		}
		java, ours := medians[javaCollects.name], medians[oursCollects.name]
		lines = append(lines, []string{
			c.transportTitle(), formatCount(java.rate), formatCount(ours.rate), formatRatio(ours.rate, java.rate),
			formatBytes(java.serverMemory), formatBytes(ours.serverMemory),
		})
	}
	figures := table([]string{"Events a second", "Java", "Millrace", "Millrace ÷ Java", "Java's peak memory", "Millrace's peak memory"}, lines)
	return output{markdown: fmt.Sprintf("%s\nRounds: %d, each a backlog of about %s and at most %s lines; the figures are medians. "+
		"Both agents run the same file, with a memory channel of %d events and batches of %d. Lines have %d bytes, and each is counted. "+
		"A file is timed from its first output, so that no wait for a poll counts, and a long `keep-alive` keeps Java's sink from sleeping. "+
		"Millrace's file_roll syncs to disk, and Java's does not. Syslog comes as RFC 3164 over %d connections. "+
		"Java is warmed up for %s. It has `-Xmx%s`, and its memory follows that limit.",
		figures, l.rounds, collectLoads*l.duration, formatCount(mostBatches*sinkBatch),
		collectCapacity, sinkBatch, lineSize, syslogSenders, l.warmUp/2, l.heap)}, nil
}

// A collector is an agent that is given one backlog of lines after another.
type collector struct {
	agent
	conf    *flume.Conf
	in, out string // the folders of a source that reads files, and of its sink
	// feed hands over the lines from given on, and returns their rate once the sink has them all.
	feed    func(ctx context.Context, batches int) (float64, error)
	given   int64 // lines so far
	batches int   // of the next backlog
}

// collecting starts an agent, and gives it a first backlog to learn its speed.
func collecting(launch launcher, warmUp bool) preparer {
	return func(ctx context.Context, l *lab, cell cell) (trial, error) {
		c, err := l.newCollector(cell.source)
		if err != nil {
			return nil, err
		}
		if c.agent, err = launch(l, c.conf); err != nil {
			return nil, err
		}
		l.collectors = append(l.collectors, c)

		try := func(ctx context.Context) (sample, error) { return c.measure(ctx, collectLoads*l.duration) }
		warm := time.Now().Add(l.warmUp / 2)
		_, err = try(ctx)
		for err == nil && warmUp && time.Now().Before(warm) {
			_, err = try(ctx)
		}
		return try, err
	}
}

func (l *lab) newCollector(source string) (*collector, error) {
	dir, err := os.MkdirTemp(l.dir, "agent-")
	if err != nil {
		return nil, err
	}
	c := &collector{in: filepath.Join(dir, "in"), out: filepath.Join(dir, "out"), batches: firstBatches}
	for _, folder := range []string{c.in, c.out} {
		if err := os.Mkdir(folder, 0o700); err != nil {
			return nil, err
		}
	}
	batch := strconv.Itoa(sinkBatch)
	flow := flume.Flow{
		Channel: map[string]string{"capacity": strconv.Itoa(collectCapacity)},
		Sink:    map[string]string{"type": "file_roll", "sink.directory": c.out, "sink.rollInterval": "0", "sink.batchSize": batch},
	}
	c.feed = c.feedFile
	switch source {
	case "taildir":
		flow.Source = map[string]string{
			"filegroups": "logs", "filegroups.logs": filepath.Join(c.in, `.*`), "batchSize": batch,
			"positionFile": filepath.Join(dir, "position.json"), "maxBackoffSleep": "250",
		}
	case "spooldir":
		flow.Source = map[string]string{"spoolDir": c.in, "batchSize": batch}
	default:
		flow.Source, flow.Sink = map[string]string{}, map[string]string{"type": "null", "batchSize": batch}
		if source == "multiport_syslogtcp" { // whose batch is at most one read
			flow.Source["batchSize"], flow.Source["readBufferBytes"] = batch, "65536"
		}
		c.feed, c.batches = c.feedSyslog, leastBatches
	}
	flow.Source["type"] = source
	c.conf, err = flume.WriteConf(dir, map[string]flume.Flow{flowName: flow})
	return c, err
}

// measure times one backlog, and sizes the next to last for about d.
func (c *collector) measure(ctx context.Context, d time.Duration) (sample, error) {
	rate, err := c.feed(ctx, c.batches)
	if err != nil {
		return sample{}, fmt.Errorf("%w\n%s", err, c.Log())
	}
	c.batches = min(max(int(rate*d.Seconds())/sinkBatch, leastBatches), mostBatches)
	return sample{rate: rate, serverMemory: peakMemory(c.PID())}, nil
}

// awaitTaken returns once the sink has committed all the lines given, and no others.
func (c *collector) awaitTaken(ctx context.Context) error {
	var taken int64
	err := agentproc.Poll(ctx, func() (bool, error) {
		m, err := c.Metrics(ctx)
		if err == nil {
			taken, err = m.Count("CHANNEL."+flowName, "EventTakeSuccessCount")
		}
		if taken < c.given {
			time.Sleep(10 * time.Millisecond) // each question takes Java's time from its work
		}
		return taken >= c.given, err
	})
	if err != nil {
		return fmt.Errorf("the sink has taken %d of %d lines: %w", taken, c.given, err)
	}
	return checkCounts(c.given, taken)
}
