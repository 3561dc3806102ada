package seglog

import (
	"context"
	"time"

	"example.com/millrace/event"
)

// A View passes visit the events that were uncommitted when the view was made, except
// those that are committed before it reaches them. It stops at the first error from visit,
// and holds no lock while visit runs. It may be called once.
type View func(ctx context.Context, visit func([]event.Event) error) error

// Peek returns a view of the log, whether or not Read has returned its events. It changes
// nothing: damage is passed to onDamage, and left for Read to find.
func (l *Log) Peek(onDamage func(Damage)) View {
	rest := span{0, min(l.End(), l.reader.only.end)}
	return func(ctx context.Context, visit func([]event.Event) error) error {
		for ctx.Err() == nil {
			batch, err := l.readAt(&l.peeker, rest, onDamage)
			if len(batch.Events) == 0 {
				return err
			}
			if err := visit(batch.Events); err != nil {
				return err
			}
			rest.first = batch.span().end
		}
		return ctx.Err()
	}
}

// PeekDir is [Log.Peek] and [Log.Oldest] for the log in dir, which is not open and need not
// exist. It changes nothing on disk. Of opts, it uses FS, Logger and OnDamage, which is required.
func PeekDir(ctx context.Context, dir string, opts Options, visit func([]event.Event) error) (oldest time.Time, err error) {
	l := newLog(dir, opts)
	if exists, err := Exists(l.opts.FS, dir); !exists {
		return time.Time{}, err
	}
	if err := l.load(); err != nil {
		return time.Time{}, err
	}
	defer l.peeker.closeSegment()
	return l.Oldest(), l.Peek(opts.OnDamage)(ctx, visit)
}
