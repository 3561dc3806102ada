package hdfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"example.com/millrace/agent/component"
)

// A fileSystem is what the sink needs of HDFS or of a local disk. It is safe for
// concurrent use. Paths are absolute, with forward slashes. A method may keep running
// after its context ends; a [caller] does not wait for it.
type fileSystem interface {
	// connect connects and authenticates.
	connect(ctx context.Context) error
	stat(ctx context.Context, path string) (fs.FileInfo, error)
	// readAt fills data from a closed file, or fails.
	readAt(ctx context.Context, path string, data []byte, offset int64) error
	// checkWritable reports whether files can be written in dir, or dir can be created.
	// It changes nothing. The note says what could not be checked.
	checkWritable(ctx context.Context, dir string) (note string, err error)
	// makeDir creates the parents too. It may fail with fs.ErrExist if dir is not a directory.
	makeDir(ctx context.Context, dir string) error
	// create fails with fs.ErrExist if path is taken, with fs.ErrNotExist if it has
	// no directory, and with errInDoubt if the file may have been created despite the error.
	create(ctx context.Context, path string) (output, error)
	// recoverLease closes a file that its writer left open. It may return errPending.
	recoverLease(ctx context.Context, path string) error
	// truncate shortens a closed file. After errPending, poll recoverLease for completion.
	truncate(ctx context.Context, path string, size int64) error
	// rename overwrites the destination if it exists.
	rename(ctx context.Context, from, to string) error
	remove(ctx context.Context, path string) error
	// refusal reports whether err, from a call about path, will recur until someone
	// changes the file system. If the cause is a quota or a full volume, limited is the
	// topmost directory to which that limit applies.
	refusal(path string, err error) (limited string, refused bool)
	// disconnect closes all connections, which interrupts the calls in flight.
	disconnect()
}

// A leasingFileSystem knows whether the writer of a file is alive.
type leasingFileSystem interface {
	fileSystem
	// list returns the paths of the entries of dir.
	list(ctx context.Context, dir string) ([]string, error)
	// closeIfExpired closes a file whose lease has expired, and returns nil once it is closed.
	// It returns errLeaseHeld for a live writer's file, without disturbing it, and may return errPending.
	closeIfExpired(ctx context.Context, path string) error
}

// An output is a file that is open for writing. It takes one call at a time. After
// an error only close and abandon may be called.
type output interface {
	write(ctx context.Context, data []byte) error
	// sync returns once all that was written is on disk, and fails if the file is no
	// longer at its path.
	sync(ctx context.Context) error
	// misplaced returns an error if the file does not follow its directory's storage
	// policy. The result is valid after the first write.
	misplaced() error
	close(ctx context.Context) error
	// abandon frees what is still held if close failed or was never called.
	abandon()
}

var (
	// errInDoubt marks a call that may or may not have taken effect.
	errInDoubt     = errors.New("no response")
	errPending     = errors.New("the cluster is still completing the file's last block")
	errNoDataNodes = component.WithNextStep(component.WithSummary(errors.New("no DataNodes accept a new file"), "no DataNodes available"), nextStepNoDataNodes)
	errLeaseHeld   = errors.New("another writer still holds the file's lease")
	errReplaced    = errors.New("another program changed or replaced the file")
)

// readFull never returns io.EOF, which a reader would take for the proper end of the file.
func readFull(file io.ReaderAt, data []byte, offset int64) error {
	n, err := file.ReadAt(data, offset)
	switch {
	case n == len(data):
		return nil
	case errors.Is(err, io.EOF):
		return errReplaced
	}
	return err
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
