package linesend

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/agent/internal/spool"
	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
)

const (
	// splitHeaderSize is kept free in an event for the header of a split line.
	splitHeaderSize = 32
	// flumeSuffix is what Flume's avro-client adds to a file that it has sent.
	flumeSuffix = "fileSuffix"
)

// RunDir is like [Sender.Run] for the files in dir, oldest first. It renames each once
// its lines are stored, and a later run resumes where this one stopped.
func (s Sender) RunDir(stop, abort context.Context, dir string) (Progress, error) {
	files, err := spool.Open(spool.Config{
		Dir: dir, TrackerDir: spool.DefaultTrackerDir, Reader: "avro-client", Suffix: spool.DefaultSuffix,
		Ignore: func(name string) bool { return strings.HasSuffix(name, flumeSuffix) },
		Order:  spool.Oldest, SettleTime: spool.DefaultSettleTime,
		Format:    spool.Lines{MaxSize: max(min(lines.MaxSize, s.bodyLimit()-splitHeaderSize), 1)},
		BatchSize: s.Client.BatchSize(), Log: s.Logger, Health: component.NewHealth(s.Logger), Goroutines: new(component.Goroutines),
		Failures: new(atomic.Int64),
	}, nil)
	if err != nil {
		return Progress{}, err
	}
	progress, err := s.deliver(stop, abort, func(ctx context.Context, d *delivery) error {
		return drain(ctx, files, func(events []event.Event, done func(error)) error {
			for _, e := range events {
				if len(e.Headers) == 0 {
					e.Headers = s.Headers
				} else {
					e.Headers = append(e.Headers, s.Headers...)
				}
				if err := d.send(e); err != nil {
					return err
				}
			}
			err := d.flush()
			if err == nil {
				done(nil)
			}
			return err
		})
	})
	return progress, errors.Join(err, files.Close(context.WithoutCancel(abort)))
}

// drain waits once for files that are too fresh, as those that a script has just
// written are.
func drain(ctx context.Context, files *spool.Spool, put spool.PutFunc) error {
	left, err := files.Drain(ctx, put)
	if err == nil && left.Unsettled > 0 {
		pace.Sleep(ctx, spool.DefaultSettleTime)
		left, err = files.Drain(ctx, put)
	}
	if err == nil && left != (spool.Backlog{}) {
		return fmt.Errorf("some files were not sent: %d skipped after an error, and %d still being written", left.Failed, left.Unsettled)
	}
	return err
}
