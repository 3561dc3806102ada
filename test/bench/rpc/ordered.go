package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/loopback"
	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
)

const (
	orderedDelay = 20 * time.Millisecond
	// orderedEvents is how many are sent for each second of --duration.
	orderedEvents = 300_000
)

// An orderedSender sends n copies of e to addr, with nothing tuned. It may return before
// they are stored, if what it has started through h goes on.
type orderedSender func(ctx context.Context, h *harness.Harness, addr string, e event.Event, n int) error

var orderedSenders = []struct {
	name string
	send orderedSender
}{
	{"Producer", sendByProducer},
	{"`millrace send`", sendByCommand},
	{"Avro sink", sendBySink("avro")},
	{"Thrift sink", sendBySink("thrift")},
}

func runOrdered(ctx context.Context, h *harness.Harness) (report.Section, error) {
	var contenders []harness.Contender
	senders := map[string]orderedSender{}
	for _, s := range orderedSenders {
		contenders, senders[s.name] = append(contenders, harness.Contender{Name: s.name}), s.send
	}
	medians, err := h.Alternate(ctx, contenders, func(_ context.Context, h *harness.Harness, who harness.Contender) (measure.Trial, error) {
		return func(ctx context.Context) (measure.Sample, error) { return measureOrdered(ctx, h, senders[who.Name]) }, nil
	})
	if err != nil {
		return report.Section{}, err
	}
	table := report.Table{{"Sender", "Events/s", "÷ 100 for each round trip"}}
	for _, who := range contenders {
		rate := medians[who.Name].Rate
		table.Add(who.Name, report.Count(rate), report.Ratio(rate, workload.DefaultBatchSize/orderedDelay.Seconds()))
	}
	return report.Sectionf(table.String(), "One ordered sender on default settings, %v from a Millrace agent with a memory channel and a null sink. "+
		"The time runs from the first stored batch to the last, so it includes the growth of the batches.", orderedDelay), nil
}

func measureOrdered(ctx context.Context, h *harness.Harness, send orderedSender) (measure.Sample, error) {
	h = h.Scope()
	defer h.Close()
	// The source takes both transports.
	receiver, err := h.LaunchFlow(h.MillraceLauncher(), flume.Flow{Source: map[string]string{"type": "avro"}, Sink: map[string]string{"type": "null"}})
	if err != nil {
		return measure.Sample{}, err
	}
	if err := loopback.Await(ctx, receiver.Addr); err != nil {
		return measure.Sample{}, receiver.WithLog(err)
	}
	link, err := startProxy(receiver.Addr, orderedDelay)
	if err != nil {
		return measure.Sample{}, err
	}
	defer link.close()

	n := max(int(orderedEvents*h.Duration.Seconds()), 1000)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sent := make(chan error)
	go func() {
		err := send(ctx, h, link.addr, standard(1, 1).Events()[0], n)
		if err != nil {
			cancel()
		}
		sent <- err
	}()

	puts := receiver.Counter(ctx, harness.Puts, harness.FlowName)
	first, err := puts.AwaitAtLeast(ctx, 1)
	began := time.Now()
	if err == nil {
		err = puts.AwaitExactly(ctx, int64(n))
	}
	sample := measure.NewSample(int64(n)-first, time.Since(began), 0)
	if err != nil {
		cancel()
	}
	return sample, errors.Join(<-sent, err)
}

func sendByProducer(ctx context.Context, _ *harness.Harness, addr string, e event.Event, n int) error {
	client, err := rpcclient.NewAvro(addr)
	if err != nil {
		return err
	}
	defer client.Close()
	p := producer.New(client, producer.Config{})
	for i := 0; i < n && err == nil; i++ {
		err = p.Send(ctx, e)
	}
	return errors.Join(err, p.Close(ctx))
}

func sendByCommand(ctx context.Context, h *harness.Harness, addr string, e event.Event, n int) error {
	dir, err := h.TempDir()
	if err != nil {
		return err
	}
	input := filepath.Join(dir, "input")
	if err := os.WriteFile(input, bytes.Repeat(fmt.Appendf(nil, "%s\n", e.Body), n), 0o600); err != nil {
		return err
	}
	args := []string{"send", "--to", addr, input}
	for _, header := range e.Headers {
		args = append(args, "--header", header.Key+"="+header.Value)
	}
	cmd, err := measure.Start(ctx, nil, h.Millrace, args...)
	if err != nil {
		return err
	}
	return cmd.Wait(time.Second)
}

func sendBySink(sinkType string) orderedSender {
	return func(_ context.Context, h *harness.Harness, addr string, e event.Event, n int) error {
		host, port, err := net.SplitHostPort(addr)
		if err != nil {
			return err
		}
		source := map[string]string{
			"type": "org.apache.flume.source.StressSource", "channels": "c", "batchSize": "100",
			"size": strconv.Itoa(len(e.Body)), "maxTotalEvents": strconv.Itoa(n),
		}
		for i, header := range e.Headers {
			name := "i" + strconv.Itoa(i)
			source["interceptors"] += name + " "
			prefix := "interceptors." + name + "."
			source[prefix+"type"], source[prefix+"key"], source[prefix+"value"] = "static", header.Key, header.Value
		}
		var components flume.Components
		components.Add("sources", "r", source)
		components.Add("channels", "c", map[string]string{"type": "memory"})
		components.Add("sinks", "k", map[string]string{"type": sinkType, "channel": "c", "hostname": host, "port": port})
		_, err = h.LaunchComponents(h.MillraceLauncher(), components)
		return err
	}
}
