package agent

import (
	"context"
	"errors"
	"io"

	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/event"
)

// A replay is one sink's dead letters, in the place of its channel.
type replay struct {
	letters *deadletter.Reader
	read    []deadletter.Entry  // and not yet committed
	taken   int                 // of read
	refused []deadletter.Letter // of those taken

	tried, delivered int64
	firstReason      string
}

// replayTurn is turn for dead letters. The sink may have a transaction that waits
// for room in their file, and that stays as it is.
func (s *sink) replayTurn(ctx context.Context, r *replay) error {
	taken, aside, suspects, convicted := s.tx.taken, s.aside, s.suspects, s.convicted
	s.tx.replay, s.tx.taken, s.aside, s.suspects, s.convicted = r, 0, nil, 0, false
	defer func() {
		s.tx.replay, s.tx.taken, s.aside, s.suspects, s.convicted = nil, taken, aside, suspects, convicted
	}()
	return s.turn(ctx)
}

func (r *replay) take(maxEvents, maxBytes int) (events []event.Event, err error) {
	for len(events) < maxEvents {
		next := r.taken + len(events)
		if next == len(r.read) {
			entry, err := r.letters.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				return nil, err
			}
			r.read = append(r.read, entry)
		}
		e := r.read[next].Event
		if maxBytes -= e.Size(); maxBytes < 0 && len(events) > 0 {
			break
		}
		events = append(events, e)
	}
	r.taken += len(events)
	return events, nil
}

// commit erases the letters taken, but for those refused. These are told by their
// content, since it does not matter which of two equal letters stays.
func (r *replay) commit() error {
	refused := map[string]int{}
	for _, letter := range r.refused {
		refused[string(eventjson.Append(nil, letter.Event))]++
	}
	var delivered []deadletter.Entry
	for _, entry := range r.read[:r.taken] {
		if len(refused) == 0 {
			delivered = append(delivered, entry)
		} else if content := string(eventjson.Append(nil, entry.Event)); refused[content] > 0 {
			refused[content]--
		} else {
			delivered = append(delivered, entry)
		}
	}
	if len(delivered)+len(r.refused) > r.taken {
		return errors.New("the sink refused an event that it was not given, so the whole batch is kept")
	}
	if err := r.letters.Erase(delivered); err != nil {
		return err
	}
	if r.tried == r.delivered && len(r.refused) > 0 {
		r.firstReason = r.refused[0].Reason
	}
	r.tried, r.delivered = r.tried+int64(r.taken), r.delivered+int64(len(delivered))
	r.read, r.taken, r.refused = r.read[r.taken:], 0, nil
	return nil
}

func (r *replay) rollback() { r.taken, r.refused = 0, nil }
