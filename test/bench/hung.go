package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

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

// compareHung shows what callers feel when one of three hosts stops answering.
// The clients run at the same time, each with its own hosts, slowly enough not to compete.
func compareHung(ctx context.Context, l *lab, s suite) (output, error) {
	names, balancers := []string{"Millrace"}, []balancer{ourBalancer}
	if l.java {
		driver, err := l.release.StartDriver()
		if err != nil {
			return output{}, err
		}
		defer driver.Close()
		names, balancers = append(names, "Java"), append(balancers, driver.Run)
	}
	c := s.cells[0]
	load := flume.Load{Batch: 1, Callers: c.callers, Duration: l.hang, Pause: 50 * time.Millisecond, Slow: briefWait}
	log.Printf("%s: %s, until the last call begun within %s has ended", s.name, c, l.hang)

	rows, errs := make([][]string, len(names)), make([]error, len(names))
	var running sync.WaitGroup
	for i, name := range names {
		running.Go(func() {
			r, swallowed, err := l.runHung(ctx, c, balancers[i], load)
			if rows[i] = hungRow(name, r, swallowed); err != nil {
				errs[i] = fmt.Errorf("%s: %w", name, err)
			}
		})
	}
	running.Wait()
	header := []string{
		"Client", "Events stored", "Failed calls", "Events written to the hung host", "Calls that took 0.5 to 1.5 s",
		"Callers that waited longer", "Longest wait", "Waits over 0.5 s begun after the first time-out",
	}
	return output{markdown: fmt.Sprintf("%s\nOne run of %s, in which %d callers pause %s after each call, and one of three hosts hangs after %s.",
		table(header, rows), l.hang, c.callers, load.Pause, hangAfter)}, errors.Join(errs...)
}

// runHung returns the client's report, and the number of events that the hung host read.
func (l *lab) runHung(ctx context.Context, c cell, run balancer, load flume.Load) (r flume.Report, swallowed int64, err error) {
	var hosts []server
	defer func() {
		var total int64
		for _, host := range hosts {
			received, _, finishErr := host.finish()
			total, err = total+received, errors.Join(err, finishErr)
		}
		if err == nil {
			err = checkCounts(r.Events+r.Unmeasured, total)
		}
	}()
	for range 3 {
		host, err := ourListener(ctx, l, c)
		if err != nil {
			return r, 0, err
		}
		hosts = append(hosts, host)
	}
	err = withRelay(hosts[2].addr, 0, func(third *relay) (err error) {
		defer time.AfterFunc(hangAfter, func() { third.hung.Store(true) }).Stop()
		r, err = run(ctx, map[string]string{
			"client.type": "default_loadbalance", "hosts": "h1 h2 h3",
			"hosts.h1": hosts[0].addr, "hosts.h2": hosts[1].addr, "hosts.h3": third.addr(),
		}, load, []event.Event{event.NewText(marker+strings.Repeat(".", c.size-len(marker)), nil)})
		swallowed = third.swallowed.Load()
		return err
	})
	return r, swallowed, err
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

func hungRow(name string, r flume.Report, swallowed int64) []string {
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
		if call.Wait > defaultRequestTimeout-briefWait {
			firstTimeout = min(firstTimeout, call.Start+call.Wait)
		}
	}
	for _, call := range r.SlowCalls {
		if call.Start > firstTimeout {
			late++
		}
	}
	return []string{
		name, fmt.Sprint(r.Events), fmt.Sprint(r.Errors), fmt.Sprint(swallowed), strconv.Itoa(brief),
		strconv.Itoa(len(waiters)), formatTime(float64(longest)), strconv.Itoa(late),
	}
}
