package hdfs

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"math"
	"path"
	"time"
)

const (
	// A file is recompressed if its commits have fewer bytes of bodies than this on average,
	// unless it is too small to take up more than one block of a disk.
	smallCommitBytes     = 32 << 10
	minBytesToRecompress = 4 << 10
	// maxRecompressWait bounds the backlog, when files are rolled faster than they can be recompressed.
	maxRecompressWait = time.Minute
)

var errStopping = errors.New("the sink is stopping")

// recompress replaces a closed file with a smaller one that has the same content. Each commit
// must end a compressed stream, and a few events compress poorly by themselves.
//
// Whatever fails, one of the two is at the in-use path, and is complete.
func (f *file) recompress(ctx context.Context) {
	s, size := f.store, f.committed
	if s.recompressor == nil || size.chunks < 2 || size.bytes < minBytesToRecompress || size.bodyBytes/size.chunks >= smallCommitBytes {
		return
	}
	wait, cancel := context.WithTimeout(ctx, maxRecompressWait)
	defer cancel()
	err := s.recompressSlots.Do(wait, func() error { return f.replaceWithRecompressed(ctx) })
	if err != nil && !errors.Is(err, errStopping) && !isMissing(err) { // finishing reports a missing file
		s.log.Warn("cannot recompress a file; it is complete, but larger than necessary", "file", f.url(), "error", err)
	}
}

func (f *file) replaceWithRecompressed(ctx context.Context) error {
	s := f.store
	if s.noTimeToRecompress.Load() {
		return errStopping
	}
	// Hadoop's readers skip this name. No length is valid for it, so finishing removes it.
	name := path.Join(path.Dir(f.Path), "_"+rand.Text()+".tmp")
	smaller := &file{store: s, fs: f.fs, caller: s.newCaller(), entry: entry{Root: f.Root, Path: name, Final: name, Length: math.MaxInt64}}
	defer s.finishLater(smaller)
	if err := smaller.listAndCreate(ctx); err != nil {
		return err
	}
	_ = s.journal.sync() // monitor reports a failure
	if err := smaller.updateSharedList(ctx); err != nil {
		return err
	}
	err := smaller.fill(ctx, f.committed.bytes, func(w io.Writer) error {
		return s.recompressor.Recompress(w, &fileReader{ctx: ctx, file: f})
	})
	if err != nil || smaller.written.bytes >= f.committed.bytes {
		return err
	}

	// Recovery must not judge the new file by the old lengths. This one is valid for both.
	f.record(smaller.written.bytes, 0)
	if err := errors.Join(s.journal.sync(), f.updateSharedList(ctx)); err != nil {
		return err
	}
	inUse := f.Path
	return f.call(ctx, func(ctx context.Context) error { return f.fs.rename(ctx, name, inUse) })
}

// A fileReader reads a closed file, with one call for each part.
type fileReader struct {
	ctx    context.Context
	file   *file
	offset int64
	unread []byte
}

func (r *fileReader) Read(p []byte) (int, error) {
	f := r.file
	switch {
	case f.store.noTimeToRecompress.Load():
		return 0, errStopping
	case len(r.unread) > 0:
	case r.offset == f.committed.bytes:
		return 0, io.EOF
	default:
		// A call that has timed out may still fill its buffer, so each has its own.
		name, offset, part := f.Path, r.offset, make([]byte, min(f.committed.bytes-r.offset, bytesPerCall))
		if err := f.call(r.ctx, func(ctx context.Context) error { return f.fs.readAt(ctx, name, part, offset) }); err != nil {
			return 0, err
		}
		r.unread, r.offset = part, offset+int64(len(part))
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
