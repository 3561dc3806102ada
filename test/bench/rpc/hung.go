package rpc

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

const (
	hangAfter = 2 * time.Second
	briefWait = 500 * time.Millisecond  // shorter calls are not listed
	longWait  = 1500 * time.Millisecond // more than about a second
)

// A balancer runs a load through a load-balancing client. [flume.Driver.Run] is one.
type balancer func(context.Context, map[string]string, flume.Load, []event.Event) (flume.Report, error)

// runHung measures how long callers wait when one of three hosts stops responding. It uses Avro, since Java
// balances nothing else. The clients run at the same time, each with its own hosts, slowly enough not to compete.
func runHung(ctx context.Context, h *harness.Harness) (report.Section, error) {
	names, balancers := []string{"Millrace"}, []balancer{ourBalancer}
	if h.Java {
		driver, err := h.Flume.StartDriver()
		if err != nil {
			return report.Section{}, err
		}
		defer driver.Close()
		names, balancers = append(names, "Java"), append(balancers, driver.Run)
	}
	load := flume.Load{Batch: 1, Callers: 64, Duration: h.HungDuration, Pause: 50 * time.Millisecond, Slow: briefWait}

	table := make(report.Table, 1+len(names))
	table[0] = []string{
		"Client", "Events stored", "Failed calls", "Events written to the hung host", "Calls that took 0.5 to 1.5 s",
		"Callers that waited longer", "Longest wait", "Waits over 0.5 s begun after the first timeout",
	}
	err := measure.Concurrently(len(names), func(i int) error {
		r, discarded, err := sendWithHungHost(ctx, h, balancers[i], load)
		if err != nil {
			return fmt.Errorf("%s: %w", names[i], err)
		}
		table[1+i] = hungRow(names[i], r, discarded)
		return nil
	})
	return report.Sectionf(table.String(), "One run of %s, in which %d callers pause %s after each call, and one of three hosts hangs after %s.",
		load.Duration, load.Callers, load.Pause, hangAfter), err
}

// sendWithHungHost returns the client's report, and the number of events that the hung host read.
func sendWithHungHost(ctx context.Context, h *harness.Harness, run balancer, load flume.Load) (flume.Report, int64, error) {
	h = h.Scope()
	defer h.Close()
	hosts, err := h.StartReceiver(3)
	if err != nil {
		return flume.Report{}, 0, err
	}
	third, err := startProxy(hosts.Addrs[2], 0)
	if err != nil {
		return flume.Report{}, 0, err
	}
	defer third.close()
	defer time.AfterFunc(hangAfter, func() { third.hung.Store(true) }).Stop()

	body := marker + strings.Repeat(".", workload.StandardInput.Size-len(marker))
	r, err := run(ctx, map[string]string{
		"client.type": "default_loadbalance", "hosts": "h1 h2 h3",
		"hosts.h1": hosts.Addrs[0], "hosts.h2": hosts.Addrs[1], "hosts.h3": third.addr,
	}, load, []event.Event{event.NewText(body, nil)})
	return r, third.discarded.Load(), cmp.Or(err, measure.CheckCounts(r.Events+r.Unmeasured, int64(hosts.Stats().Events)))
}

// ourBalancer runs in this process, because millrace bench does not list single calls.
func ourBalancer(ctx context.Context, keys map[string]string, load flume.Load, events []event.Event) (flume.Report, error) {
	client, err := rpcclient.New(keys)
	if err != nil {
		return flume.Report{}, err
	}
	defer client.Close()

	var (
		mu      sync.Mutex // guards r
		r       flume.Report
		callers sync.WaitGroup
	)
	begin := time.Now()
	for caller := range load.Callers {
		callers.Go(func() {
			for start := time.Since(begin); start < load.Duration && ctx.Err() == nil; start = time.Since(begin) {
				err := client.Append(ctx, events[0])
				wait := time.Since(begin) - start
				mu.Lock()
				if err != nil {
					r.Errors++
				} else {
					r.Events++
				}
				if wait > load.Slow {
					r.SlowCalls = append(r.SlowCalls, flume.SlowCall{Caller: caller, Start: start, Wait: wait})
				}
				mu.Unlock()
				time.Sleep(load.Pause)
			}
		})
	}
	callers.Wait()
	return r, ctx.Err()
}

func hungRow(name string, r flume.Report, discarded int64) []string {
	var brief, late int
	var longest time.Duration
	waiters := map[int]bool{}
	firstTimeout := time.Duration(math.MaxInt64)
	for _, call := range r.SlowCalls {
		longest = max(longest, call.Wait)
		if call.Wait <= longWait {
			brief++
		} else {
			waiters[call.Caller] = true
		}
		if call.Wait > workload.DefaultRequestTimeout-briefWait {
			firstTimeout = min(firstTimeout, call.Start+call.Wait)
		}
	}
	for _, call := range r.SlowCalls {
		if call.Start > firstTimeout {
			late++
		}
	}
	return []string{
		name, fmt.Sprint(r.Events), fmt.Sprint(r.Errors), fmt.Sprint(discarded), strconv.Itoa(brief),
		strconv.Itoa(len(waiters)), report.Time(float64(longest)), strconv.Itoa(late),
	}
}
