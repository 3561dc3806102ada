package tail

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/millrace/agent/internal/background"
)

// inspectionDelay is how long an archive that ended early must be quiet before it is
// inspected again, so that one which is being written is not decompressed over and over.
const inspectionDelay = time.Second

// An archive is what is known of the content of one version of a compressed file.
type archive struct {
	format format
	size   int64 // compressed
	// marks has the marks at the ends of the streams that it may hold, and at the sample
	// offsets. It is nil until an inspection has succeeded.
	marks   map[int64]mark
	damage  error // why the content ends early
	refusal error // why it is not read at all
}

// refused reports whether a, which may be nil, is known to hold no log.
func (a *archive) refused() bool { return a != nil && a.refusal != nil }

// requestInspection queues f for the inspector, and returns [errUndecided].
func (t *Follower) requestInspection(f *file) error {
	timeout := inspectionDelay
	if f.archive.damage != nil {
		timeout = copyTimeout // after that, assume that it will never be finished
	}
	if !f.unfinished || t.now().Sub(f.active) >= timeout {
		t.uninspected.add(f)
		t.inspectable.Send()
	}
	return errUndecided
}

func (t *Follower) inspectLoop(ctx context.Context) {
	for background.Wait(ctx, t.inspectable) {
		for more := true; more && ctx.Err() == nil; {
			more = t.inspectNext(ctx)
		}
	}
}

// An inspection is one pass over an archive, which is made without the lock.
type inspection struct {
	file         *file
	decompressor decompressor
	release      func()
	positions    []int64 // of the marks to take

	head        []byte
	fingerprint fingerprint
	marks       map[int64]mark
}

// inspectNext inspects one archive, and reports whether there was one.
func (t *Follower) inspectNext(ctx context.Context) bool {
	job := t.beginInspection(ctx)
	if job == nil {
		return false
	}
	defer job.release()
	t.endInspection(job, job.run())
	return true
}

func (t *Follower) beginInspection(ctx context.Context) *inspection {
	t.mu.Lock()
	defer t.mu.Unlock()
	for f := range t.uninspected {
		if f.archive == nil || f.stream != nil {
			delete(t.uninspected, f)
			continue
		}
		handle, release, err := t.borrow(f)
		if err != nil {
			delete(t.uninspected, f)
			t.noteReadResult(f, err)
			continue
		}
		job := &inspection{file: f, decompressor: decompressor{archive: f.archive}, release: release, marks: map[int64]mark{}}
		job.decompressor.use(ctx, handle)
		for _, s := range t.candidates(f) {
			job.positions = append(job.positions, s.seen.Pos)
		}
		return job
	}
	return nil
}

func (job *inspection) run() error {
	content, err := newSampler(&job.decompressor)
	if err != nil {
		return err
	}
	if isTar(content.head) {
		return fmt.Errorf("%w: it is a tar file", errNotOneLog)
	}
	for pos := int64(firstSample); pos > 0; pos *= 2 { // until it overflows
		job.positions = append(job.positions, pos)
	}
	slices.Sort(job.positions)
	job.head = content.head
	for _, pos := range job.positions {
		m, err := content.markAt(pos)
		if errors.Is(err, errMismatch) {
			break // the content ends before pos
		}
		if err != nil {
			return err
		}
		job.marks[pos] = m
	}
	if errors.Is(job.decompressor.damage(), errNotOneLog) {
		return job.decompressor.damage()
	}
	size := job.decompressor.end()
	job.marks[size], err = content.markAt(size)
	if err != nil {
		return err
	}
	job.fingerprint, err = fingerprint{}.extended(func(pos int64) (mark, error) { return job.marks[pos], nil }, size)
	return err
}

func (t *Follower) endInspection(job *inspection, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := job.file
	delete(t.uninspected, f)
	if t.files[f.id] != f || f.archive != job.decompressor.archive || f.stream != nil || errors.Is(err, context.Canceled) {
		return
	}
	if errors.Is(err, errNotOneLog) {
		f.archive.refusal = err
	} else if err != nil {
		t.noteReadResult(f, err)
		return
	}
	f.archive.damage = job.decompressor.damage()
	f.unfinished = err == nil && f.archive.damage != nil
	if f.unfinished && t.now().Sub(f.active) < copyTimeout {
		return
	}
	f.fingerprint, f.archive.marks = job.fingerprint, job.marks
	f.encoding, f.hasNUL = sniffEncoding(job.head)
	t.noteFirstEntry(f, job.head)
	t.unidentified.add(f)
	t.identifiable.Send()
}
