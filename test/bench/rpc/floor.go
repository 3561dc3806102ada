package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/rawload"
	"example.com/millrace/agent/test/bench/workload"
)

// FloorCommand is the first argument that makes the benchmark's program call [FloorMain].
// The floor is two such processes, which exchange calls of a fixed size and encode nothing.
const FloorCommand = "floor"

// An exchange describes the floor's load to its client and its server.
type exchange struct {
	Request, Response int // bytes
	Shape             workload.Shape
	Duration          time.Duration
}

// prepareFloor sizes the floor's calls by watching real ones. Concurrent Appends
// have no floor, because the client decides how many of them share a call.
func prepareFloor(ctx context.Context, h *harness.Harness, c workload.Cell) (measure.Trial, error) {
	if c.Batch == 1 && c.Callers > 1 {
		return nil, nil
	}
	x := exchange{Shape: c.Shape, Duration: h.Duration}
	c.Callers = 1
	_, err := h.Trial(c, func(ctx context.Context, addr string) (measure.Sample, error) {
		p, err := startProxy(addr, 0)
		if err != nil {
			return measure.Sample{}, err
		}
		defer p.close()
		s, err := h.RunMillrace(ctx, c, p.addr, 200*time.Millisecond)
		calls := max(1, s.Events/int64(c.Batch))
		x.Request, x.Response = int(p.sent.Load()/calls), int(p.received.Load()/calls)
		return s, err
	}, listen)(ctx)
	if err != nil {
		return nil, err
	}
	return x.prepare(ctx, h, c)
}

// prepareIdeal times an empty round trip, and assumes that every connection carries a full batch in that time.
func prepareIdeal(ctx context.Context, h *harness.Harness, c workload.Cell) (measure.Trial, error) {
	const defaultMaxConnections = 5
	ping, err := exchange{Request: 1, Response: 1, Shape: workload.Shape{Batch: 1, Callers: 1}, Duration: h.Duration}.prepare(ctx, h, c)
	return func(ctx context.Context) (measure.Sample, error) {
		s, err := ping(ctx)
		return measure.Sample{Rate: defaultMaxConnections * workload.DefaultBatchSize / (s.P50 / 1e9), P50: s.P50, P99: s.P99}, err
	}, err
}

func (x exchange) prepare(ctx context.Context, h *harness.Harness, c workload.Cell) (measure.Trial, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	load, _ := json.Marshal(x) // numbers cannot fail
	return pair(func(ctx context.Context, _ *harness.Harness, _ workload.Cell, addr string) (measure.Sample, error) {
		return harness.RunClient(ctx, self, FloorCommand, "send", string(load), addr)
	}, func(ctx context.Context, _ *harness.Harness, _ workload.Cell) (harness.Server, error) {
		return harness.StartServer(ctx, nil, self, FloorCommand, "serve", string(load))
	})(ctx, h, c)
}

// FloorMain runs the floor's client or server. Its arguments are "send" or "serve", the load as JSON, and the server's address.
func FloorMain(ctx context.Context, args []string) error {
	if len(args) != 3 {
		return errors.New("floor is for the benchmark's own use: try --suites standard --java=false")
	}
	var x exchange
	if err := json.Unmarshal([]byte(args[1]), &x); err != nil {
		return err
	}
	if args[0] == "serve" {
		return x.serve(ctx, args[2])
	}
	return x.send(ctx, args[2])
}

func (x exchange) serve(ctx context.Context, addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { listener.Close() })

	var calls atomic.Int64
	for {
		conn, err := listener.Accept()
		if err != nil {
			if ctx.Err() == nil {
				return err
			}
			log.Printf("received %d events", calls.Load()*int64(x.Shape.Batch))
			return nil
		}
		go func() { // ends with its connection, and the client reports a connection that ends early
			defer conn.Close()
			request, response := make([]byte, x.Request), make([]byte, x.Response)
			for {
				if _, err := io.ReadFull(conn, request); err != nil {
					return
				}
				calls.Add(1)
				if _, err := conn.Write(response); err != nil {
					return
				}
			}
		}()
	}
}

func (x exchange) send(ctx context.Context, addr string) error {
	s, err := rawload.Fixed(ctx, x.Shape, x.Request, x.Response, addr, x.Duration)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(harness.ClientReport{Events: s.Events, Rate: s.Rate, P50: s.P50 / 1000, P99: s.P99 / 1000})
}
