package seglog

import (
	"iter"
	"time"
)

// Peek yields the events that are uncommitted now, whether or not Read has returned them,
// except those that are committed before it reaches them. It changes nothing: damage is
// passed to onDamage, and left for Read to find. It holds no lock between two batches.
func (l *Log) Peek(onDamage func(Damage)) iter.Seq2[Batch, error] {
	wanted := span{0, min(l.End(), l.reader.only.end)}
	return func(yield func(Batch, error) bool) {
		for rest := wanted; ; {
			batch, err := l.readAt(&l.peeker, rest, onDamage)
			if len(batch.Events) == 0 && err == nil || !yield(batch, err) || err != nil {
				return
			}
			rest.first = batch.span().end
		}
	}
}

// PeekDir is [Log.Peek] and [Log.Oldest] for the log in dir, which is not open. It changes
// nothing on disk. Of opts, it uses FS, Logger and OnDamage, which is required.
func PeekDir(dir string, opts Options) (batches iter.Seq2[Batch, error], oldest time.Time, err error) {
	l := newLog(dir, opts)
	if err := l.load(); err != nil {
		return nil, time.Time{}, err
	}
	return func(yield func(Batch, error) bool) {
		defer l.peeker.closeSegment()
		l.Peek(opts.OnDamage)(yield)
	}, l.Oldest(), nil
}
