package hdfs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/url"
	"path"
	"strings"
	"time"

	"example.com/millrace/agent/component"
)

const deadLetterExtension = ".jsonl"

// DeadLetters implements [component.DeadLetterKeeper].
func (s *sink) DeadLetters() component.DeadLetterStore {
	dir := path.Join(s.naming.recordsDir(), "dead-letters", url.QueryEscape(s.fullName)) + "/"
	switch {
	case s.objects != nil:
		return objectDeadLetters{s.objects, dir}
	case s.root != localRoot:
		return clusterDeadLetters{s, dir}
	}
	return nil
}

// newDeadLetterName sorts by time, and differs between agents.
func newDeadLetterName() string {
	return time.Now().UTC().Format("20060102T150405.000Z") + "-" + rand.Text()[:10] + deadLetterExtension
}

type objectDeadLetters struct {
	*objectStore
	dir string
}

func (d objectDeadLetters) Add(ctx context.Context, lines *io.SectionReader) (string, error) {
	file := d.dir + newDeadLetterName()
	return d.sink.root + file, d.bucket.Create(ctx, objectKey(file), lines)
}

func (d objectDeadLetters) ReadAll(ctx context.Context, w io.Writer) (read []string, err error) {
	keys, err := d.bucket.List(ctx, objectKey(d.dir))
	if err != nil {
		return nil, err
	}
	return copyDeadLetters(w, keys, func(key string) error { return d.bucket.CopyTo(ctx, w, key) })
}

func (d objectDeadLetters) Remove(ctx context.Context, keys []string) error {
	for _, key := range keys {
		if err := d.bucket.Remove(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

// copyDeadLetters skips other files, and those that another replay has just removed.
func copyDeadLetters(w io.Writer, files []string, copyFile func(string) error) (copied []string, err error) {
	for _, file := range files {
		if !strings.HasSuffix(file, deadLetterExtension) {
			continue
		}
		err := copyFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			_, err = io.WriteString(w, "\n") // an editor may have dropped the last one
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		copied = append(copied, file)
	}
	return copied, nil
}

// clusterDeadLetters connects for each call, since calls are rare and the sink may be closed.
type clusterDeadLetters struct {
	*sink
	dir string
}

func (d clusterDeadLetters) Add(ctx context.Context, lines *io.SectionReader) (string, error) {
	target, err := d.connect(ctx)
	if err != nil {
		return "", err
	}
	defer target.disconnect()
	final := d.dir + newDeadLetterName()
	f := &file{fs: target, caller: d.newCaller(), entry: entry{Root: d.root, Path: final + ".tmp", Final: final}}
	defer f.abandon()
	err = f.createOutput(ctx)
	if err == nil {
		err = f.fillAndPublish(ctx, lines)
	}
	if err == nil {
		return d.root + final, nil
	}
	_ = f.call(ctx, func(ctx context.Context) error { return target.remove(ctx, f.Path) }) // a replay would skip it
	if _, refused := target.refusal(f.Path, err); refused && !errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w: %w", fs.ErrPermission, err)
	}
	return d.root + final, err
}

func (d clusterDeadLetters) ReadAll(ctx context.Context, w io.Writer) (read []string, err error) {
	c, err := d.newCluster(d.root, d.goroutines)
	if err != nil {
		return nil, err
	}
	defer c.disconnect()
	var files []string
	err = d.call(ctx, func(ctx context.Context) (err error) {
		files, err = c.list(ctx, d.dir)
		return err
	})
	if err != nil {
		return nil, unlessMissing(err)
	}
	return copyDeadLetters(w, files, func(file string) error { return c.copyTo(ctx, w, file, math.MaxInt64) })
}

func (d clusterDeadLetters) Remove(ctx context.Context, files []string) error {
	target, err := d.connect(ctx)
	if err != nil {
		return err
	}
	defer target.disconnect()
	for _, file := range files {
		err := d.call(ctx, func(ctx context.Context) error { return target.remove(ctx, file) })
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
