package scale

import (
	"cmp"
	"context"
	"slices"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/rpcclient"
)

// connectionsCase measures an agent, to which this process sends. Java's is warm, and Millrace's is new in each round.
func connectionsCase(title string, batch int) scaleCase {
	prepare := func(ctx context.Context, h *harness.Harness, who harness.Contender, connections int) (measure.Trial, error) {
		if who.Java {
			a, err := h.WarmAgent(ctx, cell)
			return func(ctx context.Context) (measure.Sample, error) { return loadAgent(ctx, h, a, batch, connections) }, err
		}
		return func(ctx context.Context) (measure.Sample, error) {
			h := h.Scope()
			defer h.Close()
			a, err := h.StartRoute(ctx, who.Launch, cell.Route)
			if err != nil {
				return measure.Sample{}, err
			}
			return loadAgent(ctx, h, a, batch, connections)
		}, nil
	}
	return scaleCase{"connections, " + title, []int{100, 1000}, prepare}
}

// loadAgent has one caller on each connection, and returns the agent's rate, CPU and memory.
func loadAgent(ctx context.Context, h *harness.Harness, a *harness.Agent, batch, connections int) (measure.Sample, error) {
	batches := slices.Collect(slices.Chunk(workload.Log(workload.AppLog).Events(1000), batch))
	clients := make([]rpcclient.RpcClient, connections)
	for i := range clients {
		client, err := rpcclient.NewAvro(a.Addr)
		if err != nil {
			return measure.Sample{}, err
		}
		defer client.Close()
		if err := client.Probe(ctx); err != nil { // connects
			return measure.Sample{}, err
		}
		clients[i] = client
	}
	server, err := a.AsServer(ctx, cell.Route)
	if err != nil {
		return measure.Sample{}, err
	}

	watch := measure.StartStopwatch(a.PID())
	calls, sendErr := measure.Repeat(loadDuration(h), connections, func(caller int, n int64) error {
		events := batches[n%int64(len(batches))]
		if batch == 1 {
			return clients[caller].Append(ctx, events[0])
		}
		return clients[caller].AppendBatch(ctx, events)
	})
	s := watch.Sample(calls * int64(batch))
	received, err := server.Finish()
	return s, cmp.Or(sendErr, err, measure.CheckCounts(s.Events, received.Events))
}
