package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/cenkalti/backoff/v4"
	hdfsclient "github.com/colinmarc/hdfs/v2"

	"example.com/millrace/internal/pace"
)

const (
	// packetSize is the client's packet size. Writes are split to it, because the client
	// keeps a buffer as large as its largest write.
	packetSize = 64 << 10
	// lengthReportInterval is how often a growing file's length is sent to the NameNode.
	lengthReportInterval = 5 * time.Second
	// maxPipelineAttempts avoids one dead DataNode out of three for all but 1 file in 50,000.
	maxPipelineAttempts = 30
	// connectTimeoutDivisor divides a call's remaining time to give the connect timeout of one attempt.
	// Without it, a DataNode waits over a minute for an unresponsive one in the pipeline.
	connectTimeoutDivisor = 8
	// replicationWait is how long close waits for DataNodes to report the last block.
	replicationWait = time.Second
	// abandonTimeout limits the time to close the writer of an abandoned file.
	abandonTimeout = 10 * time.Second
)

// A clusterFile is an open file in HDFS.
//
// The client can drop a failed DataNode from a pipeline, but does not report the new
// pipeline to the NameNode. So that feature is off, and a broken file has its lease
// recovered instead.
type clusterFile struct {
	session *session
	path    string
	writer  *hdfsclient.FileWriter // nil once closed or abandoned

	// The first write sets these.
	id        uint64
	policyErr error

	size     int64
	reported time.Time // zero until the NameNode knows that the last block has data
	broken   bool      // whether the writer has failed
}

func (f *clusterFile) write(ctx context.Context, data []byte) error {
	return f.session.do(ctx, func() error {
		if f.size == 0 {
			if err := f.checkPolicies(); err != nil {
				return err
			}
		}
		for len(data) > 0 {
			n, err := f.writeSome(ctx, data)
			if err != nil {
				f.broken = true
				return err
			}
			f.size, data = f.size+int64(n), data[n:]
		}
		return nil
	})
}

// checkPolicies checks the policies of the new file itself. They are fixed at its creation,
// whereas its directory's policies can change at any time.
func (f *clusterFile) checkPolicies() error {
	info, err := f.session.client.Stat(f.path)
	if err != nil {
		return err
	}
	status, dir := statusOf(info), path.Dir(f.path)
	f.id, f.policyErr = status.GetFileId(), checkStoragePolicy(dir, status, f.session.defaultPolicy)
	return checkReplicated(dir, status)
}

func (f *clusterFile) misplaced() error { return f.policyErr }

// writeSome writes at most one packet, within one block.
func (f *clusterFile) writeSome(ctx context.Context, data []byte) (int, error) {
	blockSize := f.session.defaults.blockSize
	inBlock := f.size % blockSize
	packet := data[:min(int64(len(data)), packetSize, blockSize-inBlock)]
	if f.size == 0 {
		return len(packet), f.writeFirst(ctx, packet)
	}
	if inBlock == 0 {
		f.reported = time.Time{}
		// Ending a block does not sync it.
		if err := f.syncBlock(); err != nil {
			return 0, err
		}
	}
	n, err := f.writer.Write(packet)
	if exceptionOf(err) != "NotReplicatedYetException" {
		return n, err
	}
	if err := f.reopen(ctx); err != nil {
		return 0, err
	}
	return f.writer.Write(packet)
}

// reopen closes the file and appends to it, after the NameNode has refused a new block
// because an earlier one is not yet reported. The client cannot retry the request, since
// it has already discarded its record of the last block.
// Without this, an event that spans three blocks might never be written.
func (f *clusterFile) reopen(ctx context.Context) error {
	err := retryOn(ctx, errPending, pace.Exact(pollInterval, pollInterval), func() error { return f.session.recoverLease(f.path) })
	if err != nil {
		return err
	}
	info, err := f.session.client.Stat(f.path)
	if err != nil {
		return err
	}
	if info.Size() != f.size {
		return errReplaced
	}
	return f.openForAppend()
}

func (f *clusterFile) openForAppend() error {
	writer, err := f.session.client.Append(f.path)
	if err == nil {
		f.writer = writer
	}
	return err
}

// retryOn repeats attempt, with delays, for as long as its error matches temporary.
func retryOn(ctx context.Context, temporary error, delays backoff.BackOff, attempt func() error) error {
	return backoff.Retry(func() error {
		err := attempt()
		if !errors.Is(err, temporary) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(delays, ctx))
}

// writeFirst writes the first packet, and tries other pipelines if a DataNode is dead.
// The NameNode keeps assigning a dead node for ten minutes, and the client cannot ask
// it to exclude one.
func (f *clusterFile) writeFirst(ctx context.Context, data []byte) error {
	client, full := f.session.client, f.session.defaults.replication
	minReplicas := min(full, cmp.Or(f.session.cluster.minReplicas, max(1, full-1)))
	var connectTimeout time.Duration // 0 is no limit
	if deadline, ok := ctx.Deadline(); ok {
		connectTimeout = time.Until(deadline) / connectTimeoutDivisor
	}
	replicas := full
	err := f.openPipeline(data, connectTimeout)
	for try := 1; try < maxPipelineAttempts && hdfsclient.IsErrWritePipelineFailed(err); try++ {
		if try > 2 && replicas > minReplicas { // there may be too few nodes to choose from
			replicas = max(minReplicas, full-1-(try-3)/4)
		}
		if restartErr := f.restart(replicas); restartErr != nil {
			break // the pipeline's error says more
		}
		err = f.openPipeline(data, connectTimeout)
	}
	remote, _ := errors.AsType[remoteError](err)
	switch {
	case err == nil && replicas < full:
		// The NameNode adds the missing replica once the block is complete.
		return client.SetReplication(f.path, uint16(full))
	case hdfsclient.IsErrWritePipelineFailed(err) && f.policyErr != nil:
		return fmt.Errorf("%w: %w", f.policyErr, err)
	case hdfsclient.IsErrWritePipelineFailed(err):
		return fmt.Errorf("%w (the NameNode keeps assigning dead DataNodes unless dfs.namenode.avoid.write.stale.datanode is true): %w", errNoDataNodes, err)
	case remote != nil && remote.Method() == "addBlock" && remote.Exception() == "java.io.IOException":
		return fmt.Errorf("%w: %w", cmp.Or(f.policyErr, errNoDataNodes), err)
	}
	return err
}

// restart drops the file's only block, and keeps its name.
func (f *clusterFile) restart(replicas int) error {
	client := f.session.client
	if err := f.writer.Abandon(); err != nil {
		return err
	}
	if _, err := client.RecoverLease(f.path); err != nil {
		return err
	}
	if err := client.SetReplication(f.path, uint16(replicas)); err != nil {
		return err
	}
	return f.openForAppend()
}

// openPipeline writes the file's first packet, for which the client sets up a pipeline.
func (f *clusterFile) openPipeline(packet []byte, timeout time.Duration) error {
	if timeout > 0 {
		// Both calls fail only on a closed socket, and then Write fails too.
		_ = f.writer.SetDeadline(time.Now().Add(timeout))
		defer f.writer.SetDeadline(time.Time{}) //nolint:errcheck // see above
	}
	_, err := f.writer.Write(packet)
	return err
}

func (f *clusterFile) sync(ctx context.Context) error {
	return f.session.do(ctx, func() error {
		if err := f.syncDataNodes(); err != nil {
			f.broken = true
			return err
		}
		// DataNodes keep accepting writes to a file that was deleted or moved to the trash.
		info, err := f.session.client.Stat(f.path)
		if err == nil && f.size > 0 && statusOf(info).GetFileId() != f.id {
			return errReplaced
		}
		return err
	})
}

// syncDataNodes syncs the last block, and sends a new block's length to the NameNode.
// Otherwise a NameNode that has just restarted would believe the last block to be empty,
// and drop it when it recovers the lease.
func (f *clusterFile) syncDataNodes() error {
	if err := f.syncBlock(); err != nil {
		return err
	}
	if time.Since(f.reported) < lengthReportInterval {
		return nil
	}
	f.reported = time.Now()
	return f.writer.Hsync()
}

// syncBlock has each DataNode sync its disk. It flushes first, so that the sync packet has
// no data. A DataNode records a replica's new length only after the sync. If a broken
// connection interrupts the sync, that length does not match the replica's file, and the
// DataNode refuses to recover the replica.
func (f *clusterFile) syncBlock() error {
	if err := f.writer.Flush(); err != nil {
		return err
	}
	return f.writer.Sync()
}

// close returns errPending if the DataNodes are slow to report the file's blocks. A long
// wait would not help: only the client's first attempt names the last block, and the
// NameNode ignores that block while the previous one is not yet reported.
func (f *clusterFile) close(ctx context.Context) error {
	if f.broken {
		return errors.New("an earlier write to the file failed")
	}
	delays := pace.Jittered(2*time.Millisecond, replicationWait/8)
	delays.MaxElapsedTime = replicationWait
	err := f.session.do(ctx, func() error { return retryOn(ctx, hdfsclient.ErrReplicating, delays, f.writer.Close) })
	f.writer = nil
	f.release()
	if errors.Is(err, hdfsclient.ErrReplicating) {
		return errPending
	}
	return err
}

// abandon must not call the client's Abandon, which would drop committed events.
func (f *clusterFile) abandon() {
	if f.writer == nil {
		return
	}
	// Only Close ends the writer's goroutines. It may call the NameNode too.
	writer := f.writer
	f.writer = nil
	f.session.cluster.goroutines.Go(nil, func() {
		defer f.release()
		ctx, cancel := context.WithTimeout(context.Background(), abandonTimeout)
		defer cancel()
		_ = f.session.do(ctx, func() error { return errors.Join(writer.SetDeadline(time.Now()), writer.Close()) })
	})
}

func (f *clusterFile) release() { f.session.addRefs(0, -1) }
