package deadletter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/millrace/agent/component"
)

// WriteToStore is like Write, but uses the file only if store is nil or refuses them.
func (w *Writer) WriteToStore(ctx context.Context, store component.DeadLetterStore, deadLetters []Letter, overfill bool) error {
	if store == nil {
		return w.Write(deadLetters, overfill)
	}
	var lines bytes.Buffer
	writeLines(&lines, w.component, deadLetters)
	url, err := store.Add(ctx, io.NewSectionReader(bytes.NewReader(lines.Bytes()), 0, int64(lines.Len())))
	switch {
	case errors.Is(err, fs.ErrPermission):
		w.log.Warn("the destination refuses dead letters, so they go to the local dead-letter file; keep this agent's disk until they are replayed", "file", url, "error", err)
		return w.Write(deadLetters, overfill)
	case err != nil:
		return fmt.Errorf("cannot dead-letter an event at the destination: %w", err)
	}
	w.InStores.Add(int64(len(deadLetters)))
	w.report(deadLetters, url)
	return nil
}

// A Download is a local copy of the dead letters in a store, for a replay.
type Download struct {
	*Reader
	store component.DeadLetterStore
	files []string
}

// Download copies the dead letters in store to a temporary file beside f. It returns nil
// if there are none.
func (f *File) Download(ctx context.Context, store component.DeadLetterStore) (d *Download, err error) {
	temp, err := os.CreateTemp(filepath.Dir(f.Path), downloadPrefix)
	if err != nil {
		return nil, err
	}
	defer func() {
		if d == nil {
			_ = os.Remove(temp.Name()) // RemoveDownloads tries again
		}
	}()
	files, err := store.ReadAll(ctx, temp)
	err = errors.Join(err, temp.Close())
	if err != nil || len(files) == 0 {
		return nil, err
	}
	reader, err := (&File{Path: temp.Name()}).Open()
	if err != nil {
		return nil, err
	}
	return &Download{Reader: reader, store: store, files: files}, nil
}

const downloadPrefix = "dead-letter-download-"

// RemoveDownloads removes the copies that a crash has left. No replay may be in progress.
func (f *File) RemoveDownloads() {
	dir := filepath.Dir(f.Path)
	names, _ := fs.Glob(os.DirFS(dir), downloadPrefix+"*") // the pattern is valid
	for _, name := range names {
		_ = os.Remove(filepath.Join(dir, name)) // it only uses space
	}
}

// Finish removes the copy. If any dead letters were erased from it, Finish first replaces
// the store's files with one that holds the others.
func (d *Download) Finish(ctx context.Context) error {
	defer func() { _ = os.Remove(d.owner.Path) }() // RemoveDownloads tries again
	err := d.Close()
	if err != nil || !d.erased {
		return err
	}
	rest, err := d.owner.Open()
	switch {
	case errors.Is(err, fs.ErrNotExist): // Close removes a file with no lines
	case err != nil:
		return err
	default:
		defer rest.file.Close()
		if _, err := d.store.Add(ctx, io.NewSectionReader(rest.file, 0, rest.size)); err != nil {
			return err
		}
	}
	return d.store.Remove(ctx, d.files)
}
