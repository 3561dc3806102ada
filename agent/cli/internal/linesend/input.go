package linesend

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"
)

// stdinPath stands for standard input in a list of paths.
const stdinPath = "-"

const readSize = 64 << 10

// Inputs are files to be read one after another.
type Inputs struct {
	paths []string
	stdin io.Reader
	size  int64
	read  atomic.Int64
}

// NewInputs checks that every path can be read, so that a mistake in the last is found
// before the first is sent. No path, or "-", means stdin.
func NewInputs(paths []string, stdin io.Reader) (*Inputs, error) {
	if len(paths) == 0 {
		paths = []string{stdinPath}
	}
	in := &Inputs{paths: paths, stdin: stdin}
	sized := true
	for _, path := range paths {
		size, regular, err := check(path)
		if err != nil {
			return nil, err
		}
		in.size, sized = in.size+size, sized && regular
	}
	if !sized {
		in.size = 0
	}
	return in, nil
}

// check opens only a regular file: a named pipe's writer would treat the close as the
// end of the stream. The file is not kept open, as there may be thousands.
func check(path string) (size int64, regular bool, err error) {
	if path == stdinPath {
		return 0, false, nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return 0, false, err
	case info.IsDir():
		return 0, false, fmt.Errorf("%s is a directory: name the files in it", path)
	case !info.Mode().IsRegular():
		return 0, false, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, false, err
	}
	return info.Size(), true, file.Close()
}

// Progress returns the bytes read so far, and those in all of the inputs, or 0 if one is
// not a regular file. It may be called during a run.
func (in *Inputs) Progress() (read, total int64) { return in.read.Load(), in.size }

// A stoppableReader stops waiting for its source when ctx ends. It never reads
// ahead, since what it took from a pipe and did not return would be lost.
type stoppableReader struct {
	ctx   context.Context
	src   io.Reader
	count *atomic.Int64
	buf   [readSize]byte // an abandoned read must not write to the caller's buffer
}

func (r *stoppableReader) Read(p []byte) (int, error) {
	size := min(len(p), len(r.buf))
	n, err := Await(r.ctx, func() (int, error) { return r.src.Read(r.buf[:size]) })
	r.count.Add(int64(n))
	return copy(p, r.buf[:n]), err
}

// Await returns what call does, unless ctx ends first. Nothing can interrupt a
// read of a terminal or the opening of a named pipe, so call is then left running.
func Await[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var none, result T
	if ctx.Err() != nil {
		return none, context.Cause(ctx)
	}
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
