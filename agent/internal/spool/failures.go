package spool

import (
	"fmt"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/pace"
	"example.com/millrace/internal/plural"
)

// The conditions, which [component.Health.Update] completes.
var (
	cannotList = component.Condition{
		Kind: "directory_unreadable", Severity: component.Failing,
		NextStep: "Create or mount spoolDir, and let the agent's user list it.",
	}
	failedFiles = component.Condition{
		Kind:     "unreadable_files",
		NextStep: "Let the agent's user read them and write to their directory. Replace or remove any that is malformed.",
	}
	positionsNotSaved = component.Condition{
		Kind: "positions_not_saved", Summary: "positions cannot be saved",
		NextStep: "Check that trackerDir has free space, and that the agent's user may write to it.",
	}
)

// The reasons for a loss.
const (
	lossDeleted   = "file_deleted"
	lossReplaced  = "file_replaced"
	lossMalformed = "file_malformed"
	lossUnwatched = "file_unwatched"
)

// The pause before a failed file or directory is tried again doubles between these.
const (
	firstPause   = time.Second
	longestPause = 8 * time.Second
)

func (s *Spool) retryLater(e *entry, err error) {
	if e.retries == nil {
		e.retries = pace.Exact(firstPause, longestPause)
	}
	e.due = time.Now().Add(e.retries.NextBackOff())
	s.cfg.Log.Error("failed to read, rename or delete a file; will retry", "path", s.path(e.name), "error", err)
	s.markFailed(e, failing, err)
}

func (s *Spool) markFailed(e *entry, as state, err error) {
	e.state, e.err = as, err
	s.cfg.Failures.Add(1)
}

// reportBacklog counts the files that are left, and raises a condition if any failed.
func (s *Spool) reportBacklog() (backlog Backlog) {
	var example *entry
	for _, e := range s.known {
		switch e.state {
		case unsettled:
			backlog.Unsettled++
		case failing, malformed:
			backlog.Failed++
			if example == nil || e.name < example.name {
				example = e
			}
		case inFlight, finished:
		}
	}
	var err error
	if example != nil {
		err = fmt.Errorf("%s: %w", s.path(example.name), example.err)
	}
	condition := failedFiles
	condition.Summary = plural.Count(backlog.Failed, "file") + " cannot be read, renamed or deleted"
	s.cfg.Health.Update(condition, err)
	return backlog
}

// reportUnread reports the loss of whatever has not been read of a file.
func (s *Spool) reportUnread(e *entry, reason, message string, details ...any) {
	if !e.hasUnread {
		return
	}
	e.hasUnread = false
	loss := component.Loss{Reason: reason}
	if at := s.progress.readCheckpoint(e.name); at.Skip == 0 { // or else the offset is not exact
		loss.Bytes = e.stamp.Size - at.Offset
		if loss.Bytes <= 0 {
			return
		}
	}
	s.cfg.Health.ReportLoss(loss, message, append([]any{"path", s.path(e.name)}, details...)...)
}
