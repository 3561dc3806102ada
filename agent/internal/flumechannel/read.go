package flumechannel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
)

// maxWindows bounds the logs that are open for their events.
const maxWindows = 32

var (
	errChecksum  = errors.New("its checksum is wrong")
	errNoPut     = errors.New("no event at this offset")
	errMarkedBad = errors.New("the event was marked as invalid by Flume's integrity tool")
)

// Damage is a part of a log that could not be read. Its Events is 1 if that was an
// event of the backlog, and 0 if its content is unknown.
type Damage = seglog.Damage

// Read passes the events to deliver, which may keep each batch, and stops at the first
// error from deliver. It skips damage, and reports it to onDamage if that is not nil.
// Read may be called again.
func (b *Backlog) Read(ctx context.Context, deliver func([]event.Event) error, onDamage func(Damage)) error {
	if onDamage == nil {
		onDamage = func(Damage) {}
	}
	r := &reader{Backlog: b, deliver: deliver, onDamage: onDamage, windows: map[uint32]*window{}}
	defer r.closeWindows()
	returned, err := r.returned()
	if err != nil {
		return err
	}
	if err := r.emit(ctx, returned...); err != nil {
		return err
	}
	if err := b.checkpoint.eachQueued(func(p pointer) error { return r.emit(ctx, p) }); err != nil {
		return err
	}
	if err := r.replay(ctx); err != nil {
		return err
	}
	return r.flush(ctx)
}

// A reader is one call of Read.
type reader struct {
	*Backlog
	deliver  func([]event.Event) error
	onDamage func(Damage)
	windows  map[uint32]*window
	batch    batch
}

// returned lists what sinks had taken at the checkpoint, which goes back to the
// head of the queue. The checkpoint has lost its order, but the puts have one.
func (r *reader) returned() ([]pointer, error) {
	orders := map[pointer]int64{}
	for _, takes := range r.checkpoint.takes {
		for _, p := range slices.Sorted(slices.Values(takes)) {
			_, put, _, err := r.find(p)
			if err != nil {
				return nil, err
			}
			orders[p] = put.order
		}
	}
	return slices.SortedFunc(maps.Keys(orders), func(a, b pointer) int {
		return cmp.Or(cmp.Compare(orders[a], orders[b]), cmp.Compare(a, b))
	}), nil
}

// replay emits the puts that were committed after the checkpoint.
func (r *reader) replay(ctx context.Context) error {
	if err := r.emit(ctx, r.inDoubt[0]...); err != nil { // those with no step after the checkpoint
		return err
	}
	open := r.openAtCheckpoint()
	return merge(ctx, r.logs, r.checkpoint.order, func(s *step) error {
		if s.damage != nil {
			r.onDamage(*s.damage)
		}
		if committed := open.apply(s); committed != nil {
			return r.emit(ctx, committed.puts...)
		}
		return r.emit(ctx, r.inDoubt[s.number]...)
	})
}

// emit adds to the batch those of the puts that have not been taken.
func (r *reader) emit(ctx context.Context, puts ...pointer) error {
	for _, p := range puts {
		if r.taken.has(p) {
			continue
		}
		if err := r.load(p); err != nil {
			return err
		}
		if r.batch.full() {
			if err := r.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) load(p pointer) error {
	w, put, ok, err := r.find(p)
	damage := Damage{Offset: p.offset(), Events: 1}
	switch {
	case err != nil:
		return err
	case w == nil:
		damage.Path, damage.Err = fmt.Sprintf("log-%d", p.log()), fmt.Errorf("it %w", ErrMissingLog)
	case !ok:
		damage.Path, damage.Err = w.path, errNoPut
	case put.noop:
		damage.Path, damage.Length, damage.Err = w.path, put.size, errMarkedBad
	default:
		payload, err := w.at(p.offset()+put.size-1-put.payload, put.payload)
		if err != nil {
			return err
		}
		damage.Path, damage.Length, damage.Err = w.path, put.size, r.batch.add(payload)
	}
	if damage.Err != nil {
		r.onDamage(damage)
	}
	return nil
}

// find returns the log of p, if that exists, and whether a whole put is there.
func (r *reader) find(p pointer) (w *window, put record, ok bool, err error) {
	w = r.windows[p.log()]
	if w == nil {
		l := r.logs[p.log()]
		if l == nil {
			return nil, put, false, nil
		}
		if len(r.windows) == maxWindows {
			r.closeWindows()
		}
		w = &window{log: l}
		r.windows[l.id] = w
	}
	put, ok, err = w.recordAt(p.offset())
	return w, put, ok && put.kind == kindPut && p.offset()+put.size <= w.end, err
}

func (r *reader) flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil || r.batch.events.Len() == 0 {
		return err
	}
	return r.deliver(r.batch.finish())
}

func (r *reader) closeWindows() {
	for _, w := range r.windows {
		w.close()
	}
	clear(r.windows)
}
