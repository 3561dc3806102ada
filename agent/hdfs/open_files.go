package hdfs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
	"example.com/millrace/agent/internal/connections"
	"example.com/millrace/agent/internal/hadoopfile"
	"example.com/millrace/internal/pace"
)

// checkInterval is how often the journal is checked and the conditions are updated.
const checkInterval = time.Second

// storeSettings are the part of a sink's configuration that its files need.
type storeSettings struct {
	stateDir     string
	root         string // the file system of new files
	naming       naming
	recompressor hadoopfile.Recompressor // nil if files gain nothing by it
	openFS       func(root string) (fileSystem, error)
	concurrency  int
	callTimeout  time.Duration
	log          *slog.Logger
	health       *component.Health
	goroutines   *component.Goroutines
	counts       connections.Counts
}

// A store owns the files of an open sink, and the goroutines that work on them.
type store struct {
	*storeSettings
	journal     *journal
	list        *sharedList           // nil on a local disk
	target      fileSystem            // where new files are created
	fileSystems map[string]fileSystem // by root, including target; used only by finishLeftovers and close

	unfinished, misplaced fileCondition

	// These are separate, so that files that cannot be finished do not block writes.
	writeSlots, recompressSlots, finishSlots background.Semaphore
	noTimeToRecompress                       atomic.Bool

	ctx          context.Context // ends all work
	cancel       context.CancelFunc
	running      context.Context // ends when Close begins
	beginClosing context.CancelFunc
	hasDeadline  bool // whether Close has a deadline; set before running ends
	workers      sync.WaitGroup
}

// openStore connects, and begins to finish the files left by a previous run.
func openStore(ctx context.Context, settings *storeSettings) (*store, error) {
	target, err := settings.connect(ctx)
	if err != nil {
		return nil, err
	}
	journal, leftovers, err := openJournal(settings.stateDir, settings.log)
	if err != nil {
		target.disconnect()
		return nil, err
	}
	s := &store{
		storeSettings:   settings,
		journal:         journal,
		target:          target,
		fileSystems:     map[string]fileSystem{settings.root: target},
		unfinished:      fileCondition{kind: conditionUnfinished, summary: "cannot be closed or renamed", nextStep: nextStepUnfinished},
		misplaced:       fileCondition{kind: conditionMisplaced, summary: "written without regard to the storage policy", nextStep: nextStepMisplaced},
		writeSlots:      make(background.Semaphore, settings.concurrency),
		finishSlots:     make(background.Semaphore, settings.concurrency),
		recompressSlots: make(background.Semaphore, settings.concurrency),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.running, s.beginClosing = context.WithCancel(context.Background())
	if leases, ok := target.(leasingFileSystem); ok {
		s.list = &sharedList{store: s, dir: path.Join(s.naming.recordsDir(), "open-files"), lock: make(background.Semaphore, 1), generation: 1}
		s.goroutines.Go(&s.workers, func() { s.watchLists(leases) })
	}
	s.finishLeftovers(leftovers)
	s.goroutines.Go(&s.workers, s.monitor)
	return s, nil
}

func (s *storeSettings) connect(ctx context.Context) (fileSystem, error) {
	target, err := s.openFS(s.root)
	if err != nil {
		return nil, err
	}
	if err := s.call(ctx, target.connect); err != nil {
		target.disconnect()
		s.counts.Failed.Add(1)
		err = component.WithSummary(fmt.Errorf("cannot reach %s: %w", s.root, err), "cannot connect or authenticate to the NameNode")
		return nil, component.WithNextStep(err, nextStepNoNameNode)
	}
	return target, nil
}

func (s *storeSettings) newCaller() caller {
	return caller{goroutines: s.goroutines, timeout: s.callTimeout}
}

// call makes one call that is not about one of the sink's files.
func (s *storeSettings) call(ctx context.Context, work func(context.Context) error) error {
	c := s.newCaller()
	return c.call(ctx, work)
}

// finishLeftovers begins to finish files left by a previous run.
func (s *store) finishLeftovers(leftovers []entry) {
	if len(leftovers) > 0 {
		s.log.Info("repairing and renaming files left open by the previous run", "files", len(leftovers))
	}
	for _, e := range leftovers {
		if s.fileSystems[e.Root] == nil {
			other, err := s.openFS(e.Root)
			if err != nil {
				s.unfinished.add(e, fmt.Errorf("the file system is no longer configured: %w", err))
				continue
			}
			s.fileSystems[e.Root] = other
		}
		s.finishLeftover(s.fileSystems[e.Root], e)
	}
}

func (s *store) finishLeftover(in fileSystem, e entry) {
	s.finishLater(&file{store: s, fs: in, caller: s.newCaller(), entry: e, listed: true, maybeRenamed: true})
}

// monitor restores the journal when it can, and keeps the conditions up to date.
func (s *store) monitor() {
	for pace.Sleep(s.running, checkInterval) {
		leftovers, err := s.journal.restore()
		s.finishLeftovers(leftovers)
		s.health.Update(component.Condition{
			Kind: conditionJournal, Summary: "the list of open files cannot be saved",
			NextStep: "Free space on the disk of the state directory, or let the agent's user write to it.",
		}, err)
		s.unfinished.report(s.health)
		s.misplaced.report(s.health)
	}
}

// newFile returns the next file of a series, which its first append creates.
func (s *store) newFile(names *series) *file {
	inUse, final := names.names(names.next())
	return &file{store: s, fs: s.target, caller: s.newCaller(), entry: entry{Root: s.root, Path: inUse, Final: final}, series: names}
}

func (s *store) finishLater(f *file) { s.goroutines.Go(&s.workers, func() { f.finish(s.ctx) }) }

// close waits for the files that are being finished, for as long as ctx allows.
func (s *store) close(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok {
		s.hasDeadline = true
		defer time.AfterFunc(time.Until(deadline)/3, func() { s.noTimeToRecompress.Store(true) }).Stop()
		// The rest of the time is for the canceled calls to return.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/10*9)
		defer cancel()
	}
	s.beginClosing()
	defer context.AfterFunc(ctx, s.cancel)()
	s.workers.Wait()
	s.list.close(s.ctx)
	s.cancel()
	for _, opened := range s.fileSystems {
		opened.disconnect()
	}
	left, journalErr := s.journal.close()
	_, cause := s.unfinished.example()
	switch {
	case left == 0:
		return nil
	case journalErr != nil:
		return errors.Join(fmt.Errorf("files not yet closed and renamed: %d; some may keep their in-use names: %w", left, journalErr), cause)
	}
	return errors.Join(fmt.Errorf("files not yet closed and renamed: %d; they will be repaired and renamed at the next start", left), cause)
}
