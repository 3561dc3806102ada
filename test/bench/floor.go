package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// floorCommand makes this program one end of the floor: two processes that
// exchange calls of a fixed size, and encode and decode nothing.
const floorCommand = "floor"

// An exchange is the job of one end of the floor.
type exchange struct {
	Request, Answer int // bytes
	Batch, Callers  int
	Duration        time.Duration
	Addr            string // of the server; empty for the server itself
}

// prepareFloor sizes the floor's calls by watching real ones. Concurrent Appends
// have no floor, because how many travel together is up to the client.
func prepareFloor(ctx context.Context, l *lab, c cell) (trial, error) {
	if c.batch == 1 && c.callers > 1 {
		return nil, nil
	}
	x := exchange{Batch: c.batch, Callers: c.callers}
	c.callers = 1
	_, err := l.measure(ctx, c, func(ctx context.Context, addr string) (s sample, err error) {
		err = withRelay(addr, 0, func(r *relay) (err error) {
			if s, err = l.runMillrace(ctx, c, r.addr(), 200*time.Millisecond); err == nil {
				calls := max(1, s.acknowledged/int64(c.batch))
				x.Request, x.Answer = int(r.sent.Load()/calls), int(r.answered.Load()/calls)
			}
			return err
		})
		return s, err
	}, ourListener)
	return l.floorTrial(c, x), err
}

// prepareIdeal times a bare round trip, and credits a full batch on every connection to each.
func prepareIdeal(_ context.Context, l *lab, c cell) (trial, error) {
	ping := l.floorTrial(c, exchange{Request: 1, Answer: 1, Batch: 1, Callers: 1})
	return func(ctx context.Context) (sample, error) {
		s, err := ping(ctx)
		return sample{rate: defaultMaxConnections * defaultBatchSize / (s.p50 / 1e6), p50: s.p50, p99: s.p99}, err
	}, nil
}

func (l *lab) floorTrial(c cell, x exchange) trial {
	x.Duration = l.duration
	args := func(addr string) []string {
		x.Addr = addr
		job, _ := json.Marshal(x) // numbers and a string cannot fail
		return []string{floorCommand, string(job)}
	}
	send := func(ctx context.Context, addr string) (sample, error) { return runClient(ctx, l.self, args(addr)...) }
	start := func(ctx context.Context, _ *lab, _ cell) (server, error) {
		return startServer(ctx, l.self, args("")...)
	}
	return func(ctx context.Context) (sample, error) { return l.measure(ctx, c, send, start) }
}

func floorMain(ctx context.Context, args []string) error {
	if len(args) != 1 {
		return errors.New("floor is for the benchmark's own use: try --suites standard --java=false")
	}
	var x exchange
	if err := json.Unmarshal([]byte(args[0]), &x); err != nil {
		return err
	}
	if x.Addr == "" {
		return x.serve(ctx)
	}
	return x.send()
}

func (x exchange) serve(ctx context.Context) error {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	log.Print("listening on ", listener.Addr())

	var calls atomic.Int64
	for {
		conn, err := listener.Accept()
		if err != nil {
			if ctx.Err() == nil {
				return err
			}
			log.Printf("received %d events", calls.Load()*int64(x.Batch))
			return nil
		}
		go func() { // ends with its connection, which the client reports if that is early
			defer conn.Close()
			request, answer := make([]byte, x.Request), make([]byte, x.Answer)
			for {
				if _, err := io.ReadFull(conn, request); err != nil {
					return
				}
				calls.Add(1)
				if _, err := conn.Write(answer); err != nil {
					return
				}
			}
		}()
	}
}

func (x exchange) send() error {
	latencies, errs := make([][]time.Duration, x.Callers), make([]error, x.Callers)
	begin := time.Now()
	var callers sync.WaitGroup
	for i := range x.Callers {
		callers.Go(func() { latencies[i], errs[i] = x.call(begin) })
	}
	callers.Wait()
	elapsed := time.Since(begin)
	if err := errors.Join(errs...); err != nil {
		return err
	}
	all := slices.Concat(latencies...)
	slices.Sort(all)
	events := int64(len(all) * x.Batch)
	return json.NewEncoder(os.Stdout).Encode(report{
		Events: events, Rate: float64(events) / elapsed.Seconds(),
		P50: microseconds(all[len(all)/2]), P99: microseconds(all[len(all)*99/100]),
	})
}

// call makes at least one call on a connection of its own, and returns how long each took.
func (x exchange) call(begin time.Time) ([]time.Duration, error) {
	conn, err := net.Dial("tcp", x.Addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	request, answer := make([]byte, x.Request), make([]byte, x.Answer)
	var latencies []time.Duration
	for last := time.Since(begin); last < x.Duration || latencies == nil; {
		if _, err := conn.Write(request); err != nil {
			return nil, err
		}
		if _, err := io.ReadFull(conn, answer); err != nil {
			return nil, fmt.Errorf("reading an answer: %w", err)
		}
		now := time.Since(begin)
		latencies, last = append(latencies, now-last), now
	}
	return latencies, nil
}
