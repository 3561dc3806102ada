package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

var scaleSuite = suite{name: "scale", run: compareScale, cells: []cell{standard(1, hostCallers)}}

// A scaleCase is one load, in which the number of something grows.
type scaleCase struct {
	title      string
	sizes      []int
	java, ours func(n int) preparer
}

var scaleCases = []scaleCase{
	connectionsCase("single events", 1),
	connectionsCase("batches of 100", 100),
	hostsCase("load balancing", hostChoice{balance: true}, 10, 100),
	hostsCase("load balancing, half dead", hostChoice{balance: true, halfDead: true}, 100),
	hostsCase("failover", hostChoice{}, 100),
	hostsCase("failover, half dead", hostChoice{halfDead: true}, 100),
}

// compareScale shows what many connections, hosts and components cost.
func compareScale(ctx context.Context, l *lab, s suite) (output, error) {
	var lines [][]string
	for _, c := range scaleCases {
		for _, n := range c.sizes {
			title := fmt.Sprint(n, " ", c.title)
			contenders := []contender{{name: "Java", java: true, prepare: c.java(n)}, {name: "Millrace", prepare: c.ours(n)}}
			if !l.java {
				contenders = slices.DeleteFunc(contenders, needsJava)
			}
			medians, err := l.alternate(ctx, cell{shape: s.cells[0].shape, input: input{size: 200, headers: 3, text: true}}, contenders)
			if err != nil {
				return output{}, fmt.Errorf("%s: %w", title, err)
			}
			java, ours := medians["Java"], medians["Millrace"]
			lines = append(lines, []string{
				title, formatCount(java.rate), formatCount(ours.rate), formatRatio(ours.rate, java.rate),
				formatTime(java.cpu), formatTime(ours.cpu), formatRatio(java.cpu, ours.cpu),
				formatBytes(java.clientMemory), formatBytes(ours.clientMemory),
			})
			log.Printf("%s: %s", s.name, lines[len(lines)-1])
		}
	}
	loads := table([]string{
		"Avro", "Java, events a second", "Millrace", "Millrace ÷ Java", "Java, CPU an event", "Millrace", "Java ÷ Millrace",
		"Java, peak memory", "Millrace",
	}, lines)
	lives, err := compareLives(ctx, l)
	return output{markdown: fmt.Sprintf("%s\n%s\nRounds: %d, of %s for a load and %s for Java's load balancing; the figures are medians. "+
		"Java's agent of many components runs once, and so does Millrace's larger one. Each JVM has `-Xmx%s`.",
		loads, lives, l.rounds, l.scaleLoad(), hostChoice{balance: true}.javaLoad(l), flume.Heap)}, err
}

func (l *lab) scaleLoad() time.Duration { return l.duration / 2 }

// connectionsCase measures an agent, to which this process sends.
func connectionsCase(title string, batch int) scaleCase {
	java := func(n int) preparer {
		return func(ctx context.Context, l *lab, c cell) (trial, error) {
			a, err := l.warmAgent(ctx, c)
			return func(ctx context.Context) (sample, error) { return l.crowd(ctx, a, a.addr, shape{batch, n}) }, err
		}
	}
	ours := func(n int) preparer {
		return func(_ context.Context, l *lab, c cell) (trial, error) {
			return func(ctx context.Context) (sample, error) {
				conf, err := l.writeConf(c.route)
				if err != nil {
					return sample{}, err
				}
				a, err := launchOurs(l, conf)
				if err != nil {
					return sample{}, err
				}
				defer discard(a, conf)
				if err := flume.AwaitListening(ctx, conf.Addr(flowName)); err != nil {
					return sample{}, err
				}
				return l.crowd(ctx, a, conf.Addr(flowName), shape{batch, n})
			}, nil
		}
	}
	return scaleCase{title: "connections, " + title, sizes: []int{100, 1000}, java: java, ours: ours}
}

// crowd gives each caller a connection of its own, and returns the agent's costs.
func (l *lab) crowd(ctx context.Context, a agent, addr string, s shape) (sample, error) {
	batches := slices.Collect(slices.Chunk(logKind(appLog).events(1000), s.batch))
	clients := make([]rpcclient.RpcClient, s.callers)
	for i := range clients {
		client, err := rpcclient.NewAvro(addr)
		if err != nil {
			return sample{}, err
		}
		defer client.Close()
		if err := client.Probe(ctx); err != nil { // connects
			return sample{}, err
		}
		clients[i] = client
	}
	before, err := stored(ctx, a, route{})
	if err != nil {
		return sample{}, err
	}

	var calls atomic.Int64
	var callers sync.WaitGroup
	errs := make([]error, len(clients))
	began, cpu := time.Now(), processCPU(a.PID())
	for i, client := range clients {
		callers.Go(func() {
			for errs[i] == nil && time.Since(began) < l.scaleLoad() {
				errs[i] = appendEither(ctx, client, batches[calls.Add(1)%int64(len(batches))])
			}
		})
	}
	callers.Wait()
	cost := costOf(int(calls.Load())*s.batch, time.Since(began), processCPU(a.PID())-cpu, peakMemory(a.PID()))
	after, err := stored(ctx, a, route{})
	if err := cmp.Or(append(errs, err)...); err != nil {
		return sample{}, err
	}
	return cost, checkCounts(cost.acknowledged, after-before)
}

func appendEither(ctx context.Context, client rpcclient.RpcClient, events []event.Event) error {
	if len(events) == 1 {
		return client.Append(ctx, events[0])
	}
	return client.AppendBatch(ctx, events)
}
