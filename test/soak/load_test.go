//go:build soak && linux

package soak

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
)

const (
	tick         = 10 * time.Millisecond
	linesPerFile = 20_000
)

var quiet = slog.New(slog.DiscardHandler) // every fault would be logged

// pace calls send with each tick's share of -rate, until ctx ends.
func pace(ctx context.Context, send func(lines int64) error) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			if err := send(max(1, *rate/int64(time.Second/tick))); err != nil {
				return err
			}
		}
	}
}

// produce sends s to the first of two agents that works.
func produce(ctx context.Context, s *stream, first, second *node) error {
	client, err := rpcclient.New(rpcclient.Properties{
		"client.type": "default_failover", "hosts": first.addr() + " " + second.addr(),
	}, rpcclient.WithLogger(quiet))
	if err != nil {
		return err
	}
	defer client.Close()
	p := producer.New(client, producer.Config{Logger: quiet})
	uncanceled := context.WithoutCancel(ctx)
	var line []byte
	err = pace(ctx, func(lines int64) error {
		for range lines {
			line = s.appendLine(line[:0], s.sent.Load())
			if err := p.Send(uncanceled, event.Event{Body: line}); err != nil {
				return err
			}
			s.sent.Add(1)
		}
		return nil
	})
	closing, cancel := context.WithTimeout(uncanceled, 2*time.Minute)
	defer cancel()
	return errors.Join(err, p.Close(closing))
}

// A logWriter appends a stream to app.log and rotates the file by renaming it. It
// deletes an old file once its lines have arrived.
type logWriter struct {
	dir    string
	stream *stream
	kept   []int64 // for each rotated file, the number of the line after its last
	begun  int64   // the first line of app.log
}

func (w *logWriter) write(lines int64) error {
	var text []byte
	first := w.stream.sent.Load()
	for n := range lines {
		text = append(w.stream.appendLine(text, first+n), '\n')
	}
	live := filepath.Join(w.dir, "app.log")
	file, err := os.OpenFile(live, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	rotated := func(end int64) string { return fmt.Sprintf("%s.%d", live, end) }
	end := w.stream.sent.Add(lines)
	if end-w.begun >= linesPerFile {
		w.kept, w.begun = append(w.kept, end), end
		return os.Rename(live, rotated(end))
	}
	if contiguous, _ := w.stream.progress(); len(w.kept) > 0 && contiguous >= w.kept[0] {
		err, w.kept = os.Remove(rotated(w.kept[0])), w.kept[1:]
	}
	return err
}
