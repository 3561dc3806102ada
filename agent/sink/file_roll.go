package sink

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/connections"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/filesys"
)

func fileRollType() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name:    "file_roll",
		Aliases: []string{"org.apache.flume.sink.RollingFileSink"},
		Help: "Writes events to files in a local directory. A file has its final name from the start, and is closed on time even if no " +
			"more events come, though never inside a transaction. The sink starts a new file after a failed write, and when its file " +
			"is moved, deleted or truncated. A crash can leave events, or part of one, at the end of the last file; those events are " +
			"written again to the next file.",
		InFlume: component.InFlume{
			BatchSize:   component.FlumeNumber{Default: 100, Keys: []string{"sink.batchSize"}},
			IgnoredKeys: []string{"batchSize"},
		},
		New: func() component.Sink { return &fileRoll{disk: osDisk{}} },
	}
}

const (
	keyDirectory  = "sink.directory"
	keySerializer = "sink.serializer"

	directoryMode = 0o777 // before the umask
)

type fileRoll struct {
	directory      string
	interval       time.Duration
	batchSize      int
	names          fileNames
	serializerType string
	serializerKeys config.Properties

	serializer component.Serializer
	disk       disk
	log        *slog.Logger
	counts     connections.Counts
	goroutines *component.Goroutines

	mu      sync.Mutex // guards the fields below against the timer
	file    *eventFile // nil between files
	timer   *time.Timer
	writing bool         // whether a transaction has events in file
	expired bool         // whether to close file when that transaction ends
	closed  []closedFile // the files closed during that transaction
}

func (s *fileRoll) Keys() []config.Key {
	return append([]config.Key{
		config.String(&s.directory, keyDirectory, "The directory for the files. It is created if it is missing.").Required(),
		config.Duration(&s.interval, "sink.rollInterval", "How long each file stays open. 0 or -1 means until the sink stops.").
			Unit(time.Second).Min(-time.Second).Default(30 * time.Second),
		config.Int(&s.batchSize, "sink.batchSize", "Maximum number of events in a batch. One sync covers all the batches that are waiting.").
			Alias("batchSize").Default(defaultBatchSize).Min(1),
		config.String(&s.serializerType, keySerializer, "The format of the files.").Word().Default("text"),
		config.Prefix(&s.serializerKeys, keySerializer+".", "A key of the serializer."),
	}, s.names.keys()...)
}

func (s *fileRoll) Configure(setup *component.Setup) (err error) {
	s.log, s.goroutines, s.counts = setup.Log, setup.Goroutines, connections.NewCounts(setup.Counters)
	if strings.Contains(s.directory, "%") {
		setup.Warn(keyDirectory, "the % is part of the directory's name: this sink does not expand escape sequences")
	}
	names := s.names // a copy, so that the example uses up no name
	setup.WritesFiles(keyDirectory, filepath.Join(s.directory, names.next(time.Now())))
	s.serializer, err = component.Nested(setup, setup.Registry.Serializers, keySerializer, s.serializerType, s.serializerKeys)
	return err
}

func (s *fileRoll) BatchSize() int { return s.batchSize }

func (s *fileRoll) Open(context.Context) error {
	return filesys.MakeDirMode(s.directory, directoryMode)
}

func (s *fileRoll) Write(_ context.Context, batch *component.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil && !s.writing {
		if err := s.file.checkUntouched(); err != nil {
			s.log.Warn("the output file was changed by another program; starting a new file", "error", err)
			s.closeFileOrWarn()
		}
	}
	for i := range batch.Events {
		if err := s.writeEvent(batch, &batch.Events[i]); err != nil {
			return errors.Join(err, s.rollBack())
		}
	}
	return nil
}

// writeEvent writes e or refuses it. It starts a new file if the serializer needs one for e.
func (s *fileRoll) writeEvent(batch *component.Batch, e *event.Event) error {
	if s.file == nil {
		if err := s.openFile(); err != nil {
			s.counts.Failed.Add(1)
			return err
		}
	}
	s.writing = true
	refused, err := s.file.encode(e)
	if !refused {
		return err
	}
	if !errors.Is(err, component.ErrNewFile) || !s.file.hasEvents {
		batch.Refuse(component.Refusal{Event: *e, Err: err})
		return nil
	}
	closed, err := s.file.finish()
	if err != nil {
		return err
	}
	s.closed = append(s.closed, closed)
	s.closeFileOrWarn()
	return s.writeEvent(batch, e)
}

func (s *fileRoll) Sync(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.writing {
		return nil
	}
	if err := s.file.commit(); err != nil {
		return errors.Join(err, s.rollBack())
	}
	s.writing, s.closed = false, nil
	if s.expired || s.file.isEmpty() {
		s.closeFileOrWarn()
	}
	return nil
}

func (s *fileRoll) Close(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rollBack()
}

// rollBack closes the file, and removes the open transaction's events from every file.
// Otherwise each retry would add another copy of them.
func (s *fileRoll) rollBack() error {
	errs := []error{s.closeFile()}
	for _, file := range s.closed {
		errs = append(errs, file.undo())
	}
	s.closed = nil
	return errors.Join(errs...)
}

func (s *fileRoll) openFile() error {
	if err := filesys.MakeDirMode(s.directory, directoryMode); err != nil {
		return err
	}
	err := fs.ErrExist
	for errors.Is(err, fs.ErrExist) { // skip the names that are taken
		s.file, err = createEventFile(s.disk, filepath.Join(s.directory, s.names.next(time.Now())))
	}
	if err != nil {
		return err
	}
	s.counts.Created.Add(1)
	if file := s.file; s.interval > 0 {
		s.timer = s.goroutines.AfterFunc(s.interval, func() { s.expire(file) })
	}
	// This comes last so that, if the serializer panics, the sink has the file and can close it.
	s.file.encoder, err = s.serializer.NewEncoder(s.file.buffer)
	return err
}

func (s *fileRoll) expire(file *eventFile) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.file != file: // it was closed just as the timer fired
	case s.writing:
		s.expired = true
	default:
		s.closeFileOrWarn()
	}
}

// closeFile closes the file, if there is one, and drops its uncommitted events.
func (s *fileRoll) closeFile() error {
	file := s.file
	if file == nil {
		return nil
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	s.file, s.writing, s.expired = nil, false, false
	s.counts.Closed.Add(1)
	return file.close()
}

// closeFileOrWarn is for a file whose events are all synced, so that a failure is
// no reason to write them again.
func (s *fileRoll) closeFileOrWarn() {
	if err := s.closeFile(); err != nil {
		s.log.Warn("failed to close an output file", "error", err)
	}
}
