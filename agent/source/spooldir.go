package source

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/javaregex"
	"example.com/millrace/agent/internal/spool"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

var spooldirType = component.Type[component.Source]{
	Name:    "spooldir",
	Aliases: []string{"org.apache.flume.source.SpoolDirectorySource"},
	Help: "Reads the files that are dropped into a directory, and marks or deletes each file once its events are on disk or delivered. See " +
		"[Spooling directories](spooldir.md).",
	InFlume: component.FlumeBatchSize(100, "batchSize"),
	New:     func() component.Source { return new(spooldir) },
}

type spooldir struct {
	cfg                          spool.Config
	format                       spooldirFormat
	deletePolicy, trackingPolicy string
	include, ignore              *javaregex.Regexp
	pathHeader, nameHeader       bool
	pathKey, nameKey             string
	pollDelay                    time.Duration

	batches     callCounter
	failedFiles *atomic.Int64
	spool       *spool.Spool // the last one opened, which the next resumes from
}

func (s *spooldir) Keys() []config.Key {
	const pattern = "a regular expression"
	return append([]config.Key{
		config.String(&s.cfg.Dir, "spoolDir", "The directory to read.").Required(),
		config.String(&s.cfg.Suffix, "fileSuffix", "Added to the name of a finished file. Names that end with it are skipped, "+
			"as are those that start with a dot.").Word().Default(spool.DefaultSuffix),
		config.Enum(&s.deletePolicy, "deletePolicy", "When to delete a finished file.",
			config.Choice("never"), config.Choice("immediate")).Default("never"),
		config.Duration(&s.cfg.DeleteDelay, "deleteDelay", "With `deletePolicy = immediate`, how long after its last change a finished file "+
			"is kept in a hidden directory. This applies only if the system cannot tell whether the file is still open for writing. "+
			"Under either policy, a finished file that cannot be watched for appended data for this long is reported as possible data loss.").Default(spool.DefaultDeleteDelay),
		config.Enum(&s.trackingPolicy, "trackingPolicy", "Whether a finished file is renamed, or left alone and marked in `trackerDir`.",
			config.Choice("rename"), config.Choice("tracker_dir")).Default("rename"),
		config.String(&s.cfg.TrackerDir, "trackerDir", "Where progress is kept. A relative path starts at `spoolDir`.").Default(spool.DefaultTrackerDir),
		config.Func(&s.include, "includePattern", "Only files whose whole name matches are read.", pattern, javaregex.CompileWhole),
		config.Func(&s.ignore, "ignorePattern", "Files and directories whose whole name matches are skipped.", pattern, javaregex.CompileWhole),
		config.Bool(&s.cfg.Recursive, "recursiveDirectorySearch", "Whether to read subdirectories too.").Default(false),
		config.Enum(&s.cfg.Order, "consumeOrder", "Which file is read next, by modification time.",
			config.Choice(spool.Oldest), config.Choice(spool.Youngest), config.Choice(spool.Random)).Default(spool.Oldest),
		config.Duration(&s.cfg.SettleTime, "settleTime", "How long a file must have been unchanged to be read.").Default(spool.DefaultSettleTime),
		config.Duration(&s.pollDelay, "pollDelay", "How often to look for new files.").Default(500 * time.Millisecond).Min(time.Millisecond),
		config.Int(&s.cfg.BatchSize, "batchSize", "Maximum number of events in a batch.").Default(defaultBatchSize).Min(1),
		config.Bool(&s.pathHeader, "fileHeader", "Whether to add a header with the file's absolute path.").Default(false),
		config.String(&s.pathKey, "fileHeaderKey", "The name of the header with the path.").Word().Default("file"),
		config.Bool(&s.nameHeader, "basenameHeader", "Whether to add a header with the file's name.").Default(false),
		config.String(&s.nameKey, "basenameHeaderKey", "The name of the header with the file's name.").Word().Default("basename"),
		config.Unused("maxBackoff", "the source resumes as soon as its channels have space"),
		config.Unused("bufferMaxLines", "Flume ignores it too"),
	}, s.format.keys()...)
}

func (s *spooldir) Configure(setup *component.Setup) error {
	if strings.ContainsAny(s.cfg.Suffix, `/\`) {
		return &config.ConfigError{Key: "fileSuffix", Value: s.cfg.Suffix, Want: "the end of a file name, with no slash"}
	}
	s.cfg.Reader, s.cfg.Log, s.cfg.Format = setup.Name, setup.Log, s.format.build(setup)
	s.cfg.Health, s.cfg.Goroutines = setup.Health, setup.Goroutines
	s.cfg.Delete, s.cfg.Markers = s.deletePolicy == "immediate", s.trackingPolicy == "tracker_dir"
	s.cfg.Include, s.cfg.Ignore = spooldirMatcher(s.include, false, setup.Log), spooldirMatcher(s.ignore, true, setup.Log)
	if s.pathHeader {
		s.cfg.PathHeader = s.pathKey
	}
	if s.nameHeader {
		s.cfg.NameHeader = s.nameKey
	}
	setup.ReadsFiles(s.cfg.Reads)

	s.cfg.Failures = setup.Counters.Counter(readFailCounter)
	s.batches = newCallCounter(setup.Counters, "AppendBatch")
	s.failedFiles = new(atomic.Int64)
	setup.Counters.Gauge("FilesSetAside", s.failedFiles.Load)
	return nil
}

// spooldirMatcher returns nil if there is no pattern.
func spooldirMatcher(pattern *javaregex.Regexp, onTimeout bool, log *slog.Logger) func(string) bool {
	if pattern == nil {
		return nil
	}
	return func(name string) bool {
		matched, err := pattern.Match([]byte(name))
		if err != nil {
			log.Warn("skipping a file, because matching its name against a pattern failed", "name", name, "error", err)
			return onTimeout
		}
		return matched
	}
}

func (s *spooldir) BatchSize() int { return s.cfg.BatchSize }

func (s *spooldir) ResumeFrom(previous component.Source) {
	if p, ok := previous.(*spooldir); ok {
		s.spool = p.spool
	}
}

func (s *spooldir) Open(context.Context) error {
	opened, err := spool.Open(s.cfg, s.spool)
	if err != nil {
		return err
	}
	s.spool = opened
	return nil
}

func (s *spooldir) Close(ctx context.Context) error { return s.spool.Close(ctx) }

func (s *spooldir) Run(ctx context.Context, out component.Output) error {
	// If a put were cancelled between two channels, the first would get the batch again later.
	putting, cancel := component.Outlive(ctx, putGrace)
	defer cancel()
	put := func(events []event.Event, done func(error)) error {
		return s.batches.putAcked(putting, out, events, done)
	}

	defer s.cfg.Goroutines.Start(ctx, s.spool.WatchLag)()

	poll := time.NewTicker(s.pollDelay)
	defer poll.Stop()
	for {
		backlog, err := s.spool.Drain(ctx, put)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			s.failedFiles.Store(int64(backlog.Failed))
		case !errors.Is(err, spool.ErrCannotList):
			return err
		}
		select {
		case <-poll.C:
		case <-ctx.Done():
			return nil
		}
	}
}
