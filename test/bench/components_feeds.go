package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/rpcclient"
)

const flowCallers = 2

// A feed gives a flow's source whole batches for d. It returns the clocks as they were when it began.
type feed func(ctx context.Context, f *flow, d time.Duration) (reading, load, error)

func (f *flow) addr() string { return net.JoinHostPort("127.0.0.1", f.port) }

// repeat has callers send one batch after another, by its position in f.batches.
func (f *flow) repeat(d time.Duration, callers int, send func(batch int) error) (reading, load, error) {
	var sent, puts atomic.Int64
	var all sync.WaitGroup
	begin, errs := f.clocks(), make([]error, callers)
	for i := range errs {
		all.Go(func() {
			for errs[i] == nil && time.Since(begin.at) < d {
				batch := int(sent.Add(1) % distinctBatches)
				puts.Add(f.batchPuts[batch])
				errs[i] = send(batch)
			}
		})
	}
	all.Wait()
	return begin, load{sent.Load() * int64(f.batch), puts.Load()}, errors.Join(errs...)
}

func feedAvro(ctx context.Context, f *flow, d time.Duration) (reading, load, error) {
	if err := flume.AwaitListening(ctx, f.addr()); err != nil {
		return reading{}, load{}, err
	}
	client, err := rpcclient.New(rpcclient.Properties{"hosts": "h", "hosts.h": f.addr(), "batch-size": strconv.Itoa(f.batch)})
	if err != nil {
		return reading{}, load{}, err
	}
	defer client.Close()
	return f.repeat(d, flowCallers, func(batch int) error { return client.AppendBatch(ctx, f.batches[batch]) })
}

// feedPipe writes to the named pipe that an exec source's command reads.
func feedPipe(_ context.Context, f *flow, d time.Duration) (_ reading, _ load, err error) {
	if f.stream == nil {
		// Opening to read too does not wait for the command.
		if f.stream, err = os.OpenFile(filepath.Join(f.dir, "pipe"), os.O_RDWR, 0); err != nil {
			return reading{}, load{}, err
		}
	}
	return f.writeLines(d)
}

func feedStream(ctx context.Context, f *flow, d time.Duration) (_ reading, _ load, err error) {
	if f.stream == nil {
		if err = flume.AwaitListening(ctx, f.addr()); err == nil {
			f.stream, err = net.Dial("tcp", f.addr())
		}
		if err != nil {
			return reading{}, load{}, err
		}
	}
	return f.writeLines(d)
}

func (f *flow) writeLines(d time.Duration) (reading, load, error) {
	var texts [][]byte
	for _, batch := range f.batches {
		texts = append(texts, netcatLines(batch))
	}
	if err := f.stream.SetWriteDeadline(time.Now().Add(d + time.Minute)); err != nil {
		return reading{}, load{}, err
	}
	return f.repeat(d, 1, func(batch int) error {
		_, err := f.stream.Write(texts[batch])
		return err
	})
}

// feedDatagrams sends as fast as it can. Its load leaves out what the kernel says it dropped.
func feedDatagrams(ctx context.Context, f *flow, d time.Duration) (reading, load, error) {
	var before int64
	err := agentproc.Poll(ctx, func() (bound bool, _ error) {
		before, bound = droppedDatagrams(f.port)
		return bound, nil
	})
	if err != nil {
		return reading{}, load{}, fmt.Errorf("looking for the source's socket in /proc/net: %w", err)
	}
	conn, err := net.Dial("udp", f.addr())
	if err != nil {
		return reading{}, load{}, err
	}
	defer conn.Close()
	var line []byte
	begin, sent, err := f.repeat(d, 1, func(batch int) (err error) {
		for i := 0; i < f.batch && err == nil; i++ {
			line = append(append(line[:0], f.batches[batch][i].Body...), '\n')
			_, err = conn.Write(line)
		}
		return err
	})
	after, _ := droppedDatagrams(f.port)
	arrived := sent.events - (after - before)
	return begin, load{arrived, arrived}, err
}

// droppedDatagrams returns Linux's count for the socket on a port.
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
