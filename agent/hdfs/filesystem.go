package hdfs

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"example.com/millrace/agent/component"
)

// A fileSystem is what the sink needs of HDFS or of a local disk. It is safe for
// concurrent use. Paths are absolute, with forward slashes. A method may outlast
// its context; a [caller] does not wait for that.
type fileSystem interface {
	// reach connects and logs in.
	reach(ctx context.Context) error
	stat(ctx context.Context, path string) (fs.FileInfo, error)
	// checkWritable reports whether files can be written in dir, or dir be made, and
	// changes nothing. The note says what it could not find out.
	checkWritable(ctx context.Context, dir string) (note string, err error)
	// makeDir creates the parents too. It may fail with fs.ErrExist if dir is not a directory.
	makeDir(ctx context.Context, dir string) error
	// create fails with fs.ErrExist if path is taken, with fs.ErrNotExist if it has
	// no directory, and with errInDoubt if the file may have been made all the same.
	create(ctx context.Context, path string) (output, error)
	// recoverLease closes a file that its writer never did. It may return errPending.
	recoverLease(ctx context.Context, path string) error
	// truncate shortens a closed file. After errPending, recoverLease tells when that is done.
	truncate(ctx context.Context, path string, size int64) error
	// rename replaces any file at to.
	rename(ctx context.Context, from, to string) error
	remove(ctx context.Context, path string) error
	// refusal reports whether err, from a call about path, will come again until someone
	// changes the file system. If the cause is a quota or a full volume, limited is the
	// top directory under that limit.
	refusal(path string, err error) (limited string, refused bool)
	// disconnect ends any calls that it can.
	disconnect()
}

// An output is a file that is open for writing. It takes one call at a time. After
// an error only close and abandon may be called.
type output interface {
	write(ctx context.Context, data []byte) error
	// sync returns once all that was written is on disk, and fails if the file is no
	// longer at its path.
	sync(ctx context.Context) error
	// misplaced is nil unless the file is not stored where its directory asks. It is
	// known after the first write.
	misplaced() error
	close(ctx context.Context) error
	// abandon frees what is still held if close failed or was never called.
	abandon()
}

var (
	errInDoubt     = errors.New("no response")
	errPending     = errors.New("the cluster is still completing the file's last block")
	errNoDataNodes = component.WithSummary(errors.New("no data nodes take a new file"), "no data nodes available")
	errReplaced    = errors.New("another program changed or replaced the file")
)

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
