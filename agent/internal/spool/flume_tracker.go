package spool

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/millrace/agent/internal/avrofile"
)

const flumeTrackerName = ".flumespool-main.meta"

// adoptFlumeTracker takes over the offset at which Flume stopped. Flume's tracker
// is then removed, or it could later be applied to another file of that name.
func (s *Spool) adoptFlumeTracker() error {
	path := filepath.Join(s.cfg.TrackerDir, flumeTrackerName)
	tracker, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && tracker.Size() == 0 {
		return nil
	} else if err != nil {
		return err
	}
	target, offset, err := readFlumeTracker(path)
	if err != nil {
		return err
	}
	if target, err = filepath.Abs(target); err != nil {
		return err
	}
	name, err := filepath.Rel(s.cfg.Dir, target)
	if err != nil || !filepath.IsLocal(name) || !s.includesFile(filepath.Base(name)) {
		return nil // it belongs to another source
	}

	// Flume records only the file's path, so a newer file may be a different one.
	info, err := os.Stat(target)
	if err == nil && info.Mode().IsRegular() && offset > 0 && offset <= info.Size() && !info.ModTime().After(tracker.ModTime()) {
		f, err := openFile(context.Background(), target, stampOf(info))
		if err != nil {
			return err
		}
		defer f.close()
		s.progress.forget(name)
		s.progress.restore(name, checkpoint{Format: s.cfg.Format.name(), position: position{Offset: offset}, Samples: f.samples()})
		if err := s.save(); err != nil {
			return err
		}
		s.cfg.Log.Info("resuming from Flume's tracker", "path", target, "offset", offset)
	}
	return os.Remove(path)
}

// readFlumeTracker reads an Avro container whose records are each one long.
func readFlumeTracker(path string) (target string, offset int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	r, err := avrofile.NewReader(file, 0)
	if err != nil {
		return "", 0, err
	}
	for {
		record, err := r.Next()
		if err != nil {
			return r.Metadata("file"), offset, nil // after a crash the last block may be incomplete
		}
		offset, _ = binary.Varint(record)
	}
}
