package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"strings"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/pace"
)

const (
	// listInterval is well within the minute after which an unrenewed lease expires.
	listInterval = 15 * time.Second
	// maxLiveLists is how many live lists end a search. Each check is a line in the NameNode's
	// log, and where there are many lists, there are as many agents to share the work.
	maxLiveLists = 4
	// maxListSize is several times what the most open files with the longest paths need.
	maxListSize = 256 << 20
)

// watchLists keeps the sink's own list in order, and adopts those of dead agents.
func (s *store) watchLists(in leasingFileSystem) {
	for {
		ownErr := s.list.maintain(s.ctx)
		pending, err := s.adoptExpired(in)
		err = errors.Join(ownErr, err)
		if err != nil {
			err = fmt.Errorf("%s: %w", s.list.dir, err)
		}
		s.health.Update(component.Condition{
			Kind: conditionUnshared, Summary: "the lists of open files in HDFS cannot be used",
			NextStep: "Check that the cluster is up, and that the sink's user may write in _millrace, at the fixed start of hdfs.path.",
		}, err)
		delay := listInterval
		if pending {
			delay = 3 * pollInterval
		}
		if !pace.Sleep(s.running, delay) {
			return
		}
	}
}

// adoptExpired reports whether the cluster is still recovering any list.
func (s *store) adoptExpired(in leasingFileSystem) (pending bool, failure error) {
	var found []string
	err := s.call(s.ctx, func(ctx context.Context) (err error) {
		found, err = in.list(ctx, s.list.dir)
		return err
	})
	if err != nil {
		return false, unlessMissing(err)
	}
	live := 0
	for _, i := range rand.Perm(len(found)) {
		name := found[i]
		if live == maxLiveLists || s.running.Err() != nil {
			break
		}
		if !strings.HasSuffix(name, listExtension) || s.list.isOwn(s.ctx, name) {
			continue
		}
		err := s.call(s.ctx, func(ctx context.Context) error { return in.closeIfExpired(ctx, name) })
		switch {
		case errors.Is(err, errLeaseHeld), errors.Is(err, fs.ErrPermission): // the latter is another user's
			live++
		case errors.Is(err, errPending):
			pending = true
		case err == nil:
			failure = errors.Join(failure, unlessMissing(s.adoptList(name)))
		default:
			failure = errors.Join(failure, unlessMissing(err))
		}
	}
	return pending, failure
}

// unlessMissing ignores a list that its owner has removed or another agent has adopted, and a
// directory that has never had one.
func unlessMissing(err error) error {
	if isMissing(err) {
		return nil
	}
	return err
}

// adoptList moves the files of a closed list to the sink's own, and begins to finish them.
// If it is interrupted, the list is adopted again under its new name.
func (s *store) adoptList(name string) error {
	entries, err := s.readList(name)
	if err != nil {
		return err
	}
	claimed := s.list.newName()
	if err := s.call(s.ctx, func(ctx context.Context) error { return s.target.rename(ctx, name, claimed) }); err != nil {
		return err
	}
	var adopted []entry
	for _, e := range entries {
		e.Root = s.root // the other agent may have had another name for the cluster
		// Whoever can write a list must not get this agent to change files elsewhere.
		if !s.list.covers(e.Path) || !s.list.covers(e.Final) {
			s.log.Warn("not repairing a file that another agent left open, because the file is outside "+keyPath, "list", name, "file", e.Path)
			continue
		}
		isNew := s.journal.add(e)
		if isNew {
			adopted = append(adopted, e)
		}
	}
	if len(adopted) > 0 {
		s.log.Info("repairing and renaming files that a stopped or dead agent left open", "list", name, "files", len(adopted))
		_ = s.journal.sync() // monitor reports a failure
	}
	err = s.list.maintain(s.ctx)
	for _, e := range adopted {
		s.finishLeftover(s.target, e)
	}
	if err != nil {
		return err
	}
	return s.call(s.ctx, func(ctx context.Context) error { return s.target.remove(ctx, claimed) })
}

func (s *store) readList(name string) (map[string]entry, error) {
	var text []byte
	err := s.call(s.ctx, func(ctx context.Context) error {
		info, err := s.target.stat(ctx, name)
		switch {
		case err != nil || info.Size() == 0:
			return err
		case info.Size() > maxListSize:
			return fmt.Errorf("%s has %d bytes, and the limit is %d", name, info.Size(), maxListSize)
		}
		text = make([]byte, info.Size())
		return s.target.readAt(ctx, name, text, 0)
	})
	if err != nil {
		return nil, err
	}
	return parseJournal(name, text, s.log)
}
