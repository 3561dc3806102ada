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
	// packetSize is the client's. It keeps a buffer as large as its largest write.
	packetSize = 64 << 10
	// reportEvery is how often the name node hears of a growing file's length.
	reportEvery = 5 * time.Second
	// pipelineTries are enough to miss one dead data node of three, 99 times in 100.
	pipelineTries = 14
	// pipelineShare is the part of a call's time that one try has to connect. Data nodes
	// wait over a minute for a silent neighbour.
	pipelineShare = 8
	// replicationWait is for data nodes to tell the name node of a closed block.
	replicationWait = time.Second
	// abandonTimeout is for ending the writer of a file that is given up.
	abandonTimeout = 10 * time.Second
)

// A clusterFile is an open file in HDFS.
//
// The client can drop a failed data node from a pipeline, but does not tell the name
// node of the new one. So that is left off, and a broken file has its lease recovered instead.
type clusterFile struct {
	cluster *cluster
	session *session
	path    string
	writer  *hdfsclient.FileWriter // nil once closed or abandoned

	// The first write sets these.
	id          uint64
	policyErr   error
	connectTime time.Duration // for the first block's data nodes; 0 is no limit

	size     int64
	reported time.Time // zero until the name node knows that the last block has data
	broken   bool      // whether the writer has failed
}

func (f *clusterFile) write(ctx context.Context, data []byte) error {
	return f.cluster.doOn(ctx, f.session, func() error {
		if f.size == 0 {
			if err := f.inspect(); err != nil {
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

// inspect asks how the new file is stored. Its directory's policies can change at any
// time, and the file's are fixed.
func (f *clusterFile) inspect() error {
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
		if err := f.writer.Sync(); err != nil {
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

// reopen goes on after the name node has refused a new block, because data nodes have yet
// to report an earlier one. The client cannot ask again, having forgotten the last block.
// Without this, an event that spans three blocks might never be written.
func (f *clusterFile) reopen(ctx context.Context) error {
	err := retryOn(ctx, errPending, pace.Exact(longestPoll, longestPoll), func() error { return f.session.recoverLease(f.path) })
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

// retryOn calls attempt again for as long as it fails with temporary.
func retryOn(ctx context.Context, temporary error, delays backoff.BackOff, attempt func() error) error {
	return backoff.Retry(func() error {
		err := attempt()
		if !errors.Is(err, temporary) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(delays, ctx))
}

// writeFirst gets round a dead data node. The name node offers one for ten minutes,
// and the client cannot ask it to leave one out.
func (f *clusterFile) writeFirst(ctx context.Context, data []byte) error {
	client, full := f.session.client, f.session.defaults.replication
	fewest := min(full, cmp.Or(f.cluster.minReplicas, max(1, full-1)))
	if deadline, ok := ctx.Deadline(); ok {
		f.connectTime = time.Until(deadline) / pipelineShare
	}
	replicas := full
	err := f.connect(data)
	for try := 1; try < pipelineTries && hdfsclient.IsErrWritePipelineFailed(err); try++ {
		if try > 2 && replicas > fewest { // there may be too few nodes to choose from
			replicas = max(fewest, full-1-(try-3)/4)
		}
		if f.restart(replicas) != nil {
			break
		}
		err = f.connect(data)
	}
	remote, _ := errors.AsType[remoteError](err)
	switch {
	case err == nil && replicas < full:
		// The name node adds the missing replica once the block is complete.
		return client.SetReplication(f.path, uint16(full))
	case hdfsclient.IsErrWritePipelineFailed(err) && f.policyErr != nil:
		return fmt.Errorf("%w: %w", f.policyErr, err)
	case hdfsclient.IsErrWritePipelineFailed(err):
		return fmt.Errorf("%w (a name node goes on offering a dead one unless dfs.namenode.avoid.write.stale.datanode is true): %w", errNoDataNodes, err)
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

// connect writes the file's first packet, for which the client sets up a pipeline.
func (f *clusterFile) connect(packet []byte) error {
	if f.connectTime > 0 {
		// Both calls fail only on a closed socket, as writing then does.
		_ = f.writer.SetDeadline(time.Now().Add(f.connectTime))
		defer f.writer.SetDeadline(time.Time{}) //nolint:errcheck // see above
	}
	_, err := f.writer.Write(packet)
	return err
}

func (f *clusterFile) sync(ctx context.Context) error {
	return f.cluster.doOn(ctx, f.session, func() error {
		if err := f.syncDataNodes(); err != nil {
			f.broken = true
			return err
		}
		// Data nodes go on taking the bytes of a file that is deleted, or in the trash.
		info, err := f.session.client.Stat(f.path)
		if err == nil && f.size > 0 && statusOf(info).GetFileId() != f.id {
			return errReplaced
		}
		return err
	})
}

// syncDataNodes has each data node sync its disk. It also tells the name node of a new
// block's length: one that has just started would, in recovering the lease, drop a last
// block that it believes to be empty.
func (f *clusterFile) syncDataNodes() error {
	if time.Since(f.reported) < reportEvery {
		return f.writer.Sync()
	}
	f.reported = time.Now()
	return f.writer.Hsync()
}

// close returns errPending if the data nodes are slow to report the file's blocks. It
// is no use to wait for long: only the client's first try names the last block, and a
// name node ignores that while it has yet to hear of the block before.
func (f *clusterFile) close(ctx context.Context) error {
	if f.broken {
		return errors.New("the file's writer has failed")
	}
	pauses := pace.Jittered(2*time.Millisecond, replicationWait/8)
	pauses.MaxElapsedTime = replicationWait
	err := f.cluster.doOn(ctx, f.session, func() error { return retryOn(ctx, hdfsclient.ErrReplicating, pauses, f.writer.Close) })
	f.writer = nil
	f.release()
	if errors.Is(err, hdfsclient.ErrReplicating) {
		return errPending
	}
	return err
}

// abandon is not the client's Abandon, which would drop committed events.
func (f *clusterFile) abandon() {
	if f.writer == nil {
		return
	}
	// Only Close ends the writer's goroutines. It may call the name node too.
	writer := f.writer
	f.writer = nil
	f.cluster.goroutines.Go(nil, func() {
		defer f.release()
		ctx, cancel := context.WithTimeout(context.Background(), abandonTimeout)
		defer cancel()
		_ = f.cluster.doOn(ctx, f.session, func() error { return errors.Join(writer.SetDeadline(time.Now()), writer.Close()) })
	})
}

func (f *clusterFile) release() { f.cluster.change(f.session, 0, -1) }
