package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/hadoop"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

// An hdfsWriter is an agent that is sent one load after another for its HDFS sink.
type hdfsWriter struct {
	collector
	cell   cell
	folder string        // in the cluster
	events []event.Event // one batch
}

// measure times one load, and sizes the next to last for about d.
func (w *hdfsWriter) measure(ctx context.Context, d time.Duration) (sample, error) {
	each := w.batches / w.cell.callers
	events := int64(each * w.cell.callers * len(w.events))
	w.given += events

	begin, cpuBefore := time.Now(), processCPU(w.PID())
	errs := make([]error, w.cell.callers)
	var senders sync.WaitGroup
	for i := range errs {
		senders.Go(func() { errs[i] = w.send(ctx, each) })
	}
	senders.Wait()
	err := errors.Join(errs...)
	if err == nil {
		err = w.awaitTaken(ctx)
	}
	if err != nil {
		return sample{}, fmt.Errorf("%w\n%s", err, w.Log())
	}
	rate := float64(events) / time.Since(begin).Seconds()
	w.batches = min(max(int(rate*d.Seconds())/sinkBatch, leastBatches), hdfsMostBatches)
	return sample{rate: rate, cpu: float64(processCPU(w.PID())-cpuBefore) / float64(events)}, nil
}

func (w *hdfsWriter) send(ctx context.Context, batches int) error {
	keys := w.cell.ClientKeys(flume.Keystores{}, w.conf.Addr(flowName))
	keys["batch-size"] = w.cell.batchSize()
	client, err := rpcclient.New(keys)
	if err != nil {
		return err
	}
	defer client.Close()
	for range batches {
		if err := client.AppendBatch(ctx, w.events); err != nil {
			return err
		}
	}
	return nil
}

// verify stops the agent, which closes its files, and counts what they hold.
func (w *hdfsWriter) verify(ctx context.Context, cluster *hadoop.Cluster) error {
	if err := w.agent.(interface{ Stop(context.Context) error }).Stop(ctx); err != nil {
		return err
	}
	files, err := cluster.List(ctx, w.folder)
	if err != nil {
		return err
	}
	var found int64
	for _, file := range files {
		n, err := cluster.CountEvents(ctx, file.Path)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
		found += n
	}
	if len(files) < hdfsBuckets {
		return fmt.Errorf("the sink wrote %d files for %d folders", len(files), hdfsBuckets)
	}
	return errors.Join(checkCounts(w.given, found), cluster.Delete(ctx, w.folder))
}

// processCPU returns the time that a running process has used, or 0 where there is no /proc.
func processCPU(pid int) time.Duration {
	const tick = 10 * time.Millisecond
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < 13 {
		return 0
	}
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * tick
}
