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

const keepLogsLonger = "Keep more rotations of the log, beside it, and fix whatever made the source fall behind."

// How long an absent stream keeps its position.
const (
	// keepDeleted is for one whose file was seen to be deleted or truncated. Only a
	// copy can bring it back.
	keepDeleted = time.Hour
	// keepMissing is for one whose file may have been moved.
	keepMissing = 24 * time.Hour
	// keepUnmounted is for one whose file system is not there, or that no group matches.
	keepUnmounted = 30 * 24 * time.Hour
)

// sweep reports as lost the unread part of each stream that is absent or in a short copy, once
// a rotation has had time to finish. It forgets the streams that have been absent for too long.
func (t *Follower) sweep() {
	if t.stale && t.now().Sub(t.swept) < rotationTimeout {
		return // a scan may be about to find them
	}
	t.swept = t.now()
	mounts := mountCache{}
	var unreachable error
	for s := range t.streams {
		away := t.swept.Sub(s.absentSince)
		if !s.isCutOff() || away < rotationTimeout || len(s.pending) > 0 {
			continue
		}
		atRisk := s.knownSize > s.read.Pos || s.unobserved
		expired := away >= keepMissing || away >= keepDeleted && s.absence != missing || away >= copyTimeout && s.empty()
		if t.opts.ContainerLogs { // pods come and go, and nothing moves their files
			expired = away >= copyTimeout && !s.read.Unfinished.HasText()
		}
		if s.file == nil && (atRisk || expired) && away < keepUnmounted && t.mayReturn(s, mounts) {
			if atRisk {
				unreachable = fmt.Errorf("%s cannot be reached", s.path)
			}
			continue
		}
		t.reportLoss(s)
		switch {
		case s.file != nil:
			s.absentSince = time.Time{}
		case expired:
			t.forget(s)
		}
	}
	t.opts.Health.Update(unreachableFiles, unreachable)
}

// isCutOff reports whether s is absent, or has been read to the end of a short copy.
func (s *stream) isCutOff() bool { return s.file == nil || !s.absentSince.IsZero() && !s.unread() }

// mayReturn reports whether the absence of s may be temporary: it may be in an archive that
// is not yet inspected, or its file may be unreadable or not mounted.
func (t *Follower) mayReturn(s *stream, mounts mountCache) bool {
	for f := range t.unidentified {
		if f.archive != nil && s.isRelatedPath(f.path) {
			return true
		}
	}
	if s.absence != missing {
		return false
	}
	if f := t.files[s.id]; f != nil && f.err != nil || t.layout.failedAt(s.path) {
		return true
	}
	return mounts.isUnmounted(s.path, s.id)
}

// isRotation reports whether path is named like a rotation of a followed file. Such a file
// is a copy, so any loss is reported for the original's stream.
func (t *Follower) isRotation(path string) bool {
	return slices.ContainsFunc(t.relatedStreams(path), func(s *stream) bool { return isRotationOf(s.origin, path) })
}

// reportLoss reports the part of s that cannot be read, once.
func (t *Follower) reportLoss(s *stream) {
	unread := s.knownSize - s.read.Pos
	details := []any{"file", s.path, "offset", s.read.Pos}
	switch {
	case unread > 0 && s.absence == truncated:
		t.opts.Health.ReportLoss(component.Loss{Reason: lossTruncated, Bytes: unread, NextStep: keepLogsLonger},
			"a file was truncated before it was read to its end, and no copy has the rest", details...)
	case unread > 0:
		t.opts.Health.ReportLoss(component.Loss{Reason: lossDeleted, Bytes: unread, NextStep: keepLogsLonger},
			"a file disappeared before it was read to its end", details...)
	case s.unobserved:
		t.opts.Health.ReportLoss(component.Loss{Reason: lossUnseen},
			"a file disappeared or was truncated while it was not open; any lines added to it in that time are lost", details...)
	default:
		return
	}
	s.knownSize, s.unobserved = s.read.Pos, false
	t.unlink(s.previous)
	t.unlink(s)
	t.markDirty(s)
}

func (t *Follower) reportDamage(f *file) {
	t.opts.Health.ReportLoss(component.Loss{Reason: lossDamaged}, "an archive is damaged, so only its start is read",
		"file", f.path, "offset", f.fingerprint.Pos, "error", f.archive.damage)
}
