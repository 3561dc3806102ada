package tail

import (
	"fmt"
	"slices"
	"time"

	"example.com/millrace/agent/component"
)

// The reasons for a [component.Loss].
const (
	lossDeleted   = "file_deleted"
	lossTruncated = "file_truncated"
	lossUnseen    = "file_unseen"
	lossDamaged   = "damaged_archive"
)

// How long an absent stream keeps its position.
const (
	// keepDestroyed is for one whose file was seen to be deleted or truncated. Only a
	// copy can bring it back.
	keepDestroyed = time.Hour
	// keepMissing is for one whose file may have been moved.
	keepMissing = 24 * time.Hour
	// keepUnmounted is for one whose file system is not there.
	keepUnmounted = 30 * 24 * time.Hour
)

// sweep reports what is lost of the streams that have not turned up, and in the end
// forgets them.
func (t *Follower) sweep() {
	if t.stale && t.now().Sub(t.swept) < settleTime {
		return // a scan may be about to find them
	}
	t.swept = t.now()
	mounts := mountCache{}
	var unreachable error
	for s := range t.incomplete {
		away := t.now().Sub(s.absentSince)
		if away < settleTime || len(s.pending) > 0 || s.file != nil && s.unread() {
			continue
		}
		atRisk := s.extent > s.read.Pos || s.unobserved
		expired := away >= keepMissing || away >= keepDestroyed && s.absence != missing || away >= longestCopy && s.empty()
		if s.file == nil && (atRisk || expired) && away < keepUnmounted && t.mayReturn(s, mounts) {
			if atRisk {
				unreachable = fmt.Errorf("%s cannot be reached", s.path)
			}
			continue
		}
		t.reportLoss(s)
		switch {
		case s.file != nil:
			delete(t.incomplete, s)
		case expired:
			t.forget(s)
		}
	}
	t.setCondition("unreachable_files", "files that may have unread lines cannot be reached", unreachable)
}

// mayReturn reports whether there is a reason why s cannot be found for now.
func (t *Follower) mayReturn(s *stream, mounts mountCache) bool {
	for f := range t.unidentified {
		if f.archive != nil && (related(s.origin, f.path) || related(s.path, f.path)) {
			return true
		}
	}
	if s.absence != missing {
		return false
	}
	if f := t.files[s.id]; f != nil && f.err != nil || t.layout.failedAt(s.path) {
		return true
	}
	return mounts.lacks(s.path, s.id)
}

// isRotation reports whether path is named like a rotation of a followed file. What is
// written there is a copy, whose loss the original's stream would report.
func (t *Follower) isRotation(path string) bool {
	return slices.ContainsFunc(t.relatives(path), func(s *stream) bool { return isRotationOf(s.origin, path) })
}

// reportLoss reports the part of s that cannot be read, once.
func (t *Follower) reportLoss(s *stream) {
	unread := s.extent - s.read.Pos
	details := []any{"file", s.path, "offset", s.read.Pos}
	switch {
	case unread > 0 && s.absence == truncated:
		t.opts.Health.ReportLoss(component.Loss{Reason: lossTruncated, Bytes: unread},
			"a file was truncated before it was read to its end, and no copy has the rest", details...)
	case unread > 0:
		t.opts.Health.ReportLoss(component.Loss{Reason: lossDeleted, Bytes: unread},
			"a file went away before it was read to its end", details...)
	case s.unobserved:
		t.opts.Health.ReportLoss(component.Loss{Reason: lossUnseen},
			"a file went away or was truncated while it was not open, so any lines added to it are lost", details...)
	default:
		return
	}
	s.extent, s.unobserved = s.read.Pos, false
	t.unlink(s.previous)
	t.unlink(s)
	t.touch(s)
}

func (t *Follower) reportDamage(f *file) {
	t.opts.Health.ReportLoss(component.Loss{Reason: lossDamaged}, "an archive is damaged, so only its start is read",
		"file", f.path, "offset", f.print.Pos, "error", f.archive.damage)
}
