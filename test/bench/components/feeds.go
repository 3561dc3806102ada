package components

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/rawload"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/loopback"
	"example.com/millrace/rpcclient"
)

const flowCallers = 2

// A feed gives a flow's source whole batches for d.
type feed func(ctx context.Context, f *flow, d time.Duration) (load, error)

func (f *flow) addr() string { return net.JoinHostPort("127.0.0.1", f.port) }

// repeat has callers send one batch after another for d. send gets an index into f.batches.
func (f *flow) repeat(d time.Duration, callers int, send func(batch int) error) (load, error) {
	var puts atomic.Int64
	watch := measure.StartStopwatch(f.agent.PID())
	calls, err := measure.Repeat(d, callers, func(_ int, n int64) error {
		puts.Add(f.batchPuts[n%distinctBatches])
		return send(int(n % distinctBatches))
	})
	return load{events: calls * int64(f.batch), puts: puts.Load(), watch: watch}, err
}

func feedAvro(ctx context.Context, f *flow, d time.Duration) (load, error) {
	return f.appendBatches(ctx, d, rpcclient.Properties{"batch-size": strconv.Itoa(f.batch)})
}

func feedDefaultClient(transport string) feed {
	return func(ctx context.Context, f *flow, d time.Duration) (load, error) {
		return f.appendBatches(ctx, d, rpcclient.Properties{"transport": transport})
	}
}

func (f *flow) appendBatches(ctx context.Context, d time.Duration, settings rpcclient.Properties) (load, error) {
	if err := loopback.Await(ctx, f.addr()); err != nil {
		return load{}, err
	}
	settings["hosts"] = f.addr()
	client, err := rpcclient.New(settings)
	if err != nil {
		return load{}, err
	}
	defer client.Close()
	return f.repeat(d, flowCallers, func(batch int) error { return client.AppendBatch(ctx, f.batches[batch]) })
}

// feedText sends the standard event to a netcat or HTTP source, and waits for the responses.
func feedText(ctx context.Context, f *flow, d time.Duration) (load, error) {
	if err := loopback.Await(ctx, f.addr()); err != nil {
		return load{}, err
	}
	c := workload.Standard(f.batch, 1)
	c.Source = f.source["type"]
	watch := measure.StartStopwatch(f.agent.PID())
	sent, err := rawload.Text(ctx, c, f.addr(), d)
	return load{events: sent.Events, puts: sent.Events, watch: watch}, err
}

// feedFile moves a finished file into the source's directory, with two million lines for each second of d.
// Its load starts at the first put, which excludes the wait for a poll.
func feedFile(ctx context.Context, f *flow, d time.Duration) (load, error) {
	repeats := max(int(2e6*d.Seconds())/f.batch, 1)
	staged := filepath.Join(f.dir, "staged")
	if err := os.WriteFile(staged, bytes.Repeat(rawload.Lines(f.batches[0]), repeats), 0o600); err != nil {
		return load{}, err
	}
	if err := os.Rename(staged, filepath.Join(f.dir, "in", fmt.Sprint(f.wantPuts))); err != nil {
		return load{}, err
	}
	puts, err := f.agent.Counter(ctx, harness.Puts, f.channelNames()...).AwaitAtLeast(ctx, f.wantPuts+1)
	lines := int64(repeats * f.batch)
	return load{events: f.wantPuts + lines - puts, puts: lines, watch: measure.StartStopwatch(f.agent.PID())}, err
}

// feedPipe writes to the named pipe that an exec source's command reads.
func feedPipe(_ context.Context, f *flow, d time.Duration) (_ load, err error) {
	if f.stream == nil {
		// With O_RDWR the open does not block until the command reads.
		if f.stream, err = os.OpenFile(filepath.Join(f.dir, "pipe"), os.O_RDWR, 0); err != nil {
			return load{}, err
		}
	}
	return f.writeLines(d)
}

func feedStream(ctx context.Context, f *flow, d time.Duration) (_ load, err error) {
	if f.stream == nil {
		if err = loopback.Await(ctx, f.addr()); err == nil {
			f.stream, err = net.Dial("tcp", f.addr())
		}
		if err != nil {
			return load{}, err
		}
	}
	return f.writeLines(d)
}

func (f *flow) writeLines(d time.Duration) (load, error) {
	var texts [][]byte
	for _, batch := range f.batches {
		texts = append(texts, rawload.Lines(batch))
	}
	if err := f.stream.SetWriteDeadline(time.Now().Add(d + time.Minute)); err != nil {
		return load{}, err
	}
	return f.repeat(d, 1, func(batch int) error {
		_, err := f.stream.Write(texts[batch])
		return err
	})
}

// feedDatagrams sends as fast as it can. The load that it returns excludes datagrams that the kernel dropped.
func feedDatagrams(ctx context.Context, f *flow, d time.Duration) (load, error) {
	var before int64
	err := agentproc.Poll(ctx, func() (bound bool, _ error) {
		before, bound = droppedDatagrams(f.port)
		return bound, nil
	})
	if err != nil {
		return load{}, fmt.Errorf("looking for the source's socket in /proc/net: %w", err)
	}
	conn, err := net.Dial("udp", f.addr())
	if err != nil {
		return load{}, err
	}
	defer conn.Close()
	var line []byte
	sent, err := f.repeat(d, 1, func(batch int) (err error) {
		for i := 0; i < f.batch && err == nil; i++ {
			line = append(append(line[:0], f.batches[batch][i].Body...), '\n')
			_, err = conn.Write(line)
		}
		return err
	})
	after, _ := droppedDatagrams(f.port)
	sent.events -= after - before
	sent.puts = sent.events
	return sent, err
}

// droppedDatagrams returns Linux's count of dropped datagrams for the socket on a port.
func droppedDatagrams(port string) (dropped int64, bound bool) {
	number, _ := strconv.Atoi(port)
	for _, file := range []string{"/proc/net/udp", "/proc/net/udp6"} {
		text, _ := os.ReadFile(file) // a system may lack IPv6
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); strings.HasSuffix(fields[1], fmt.Sprintf(":%04X", number)) {
				dropped, err := strconv.ParseInt(fields[len(fields)-1], 10, 64)
				return dropped, err == nil
			}
		}
	}
	return 0, false
}
