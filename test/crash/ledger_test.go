//go:build unix

package crash_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

// numbered returns the nth event of a stream, which is what one caller sends in
// one round. All of it follows from the two numbers, so no copy need be kept.
func numbered(stream, n int) event.Event {
	random := rand.New(rand.NewPCG(uint64(stream), uint64(n)))
	size := random.IntN(400)
	if random.IntN(1000) == 0 {
		size = random.IntN(2 * maxFileSize)
	}
	body := fmt.Appendf(nil, "%d %d ", stream, n)
	for range size {
		body = append(body, byte('a'+random.IntN(26)))
	}
	return event.Event{Headers: event.Headers{{Key: "n", Value: strconv.Itoa(n)}}, Body: body}
}

func numberedBatch(stream, first, size int) []event.Event {
	events := make([]event.Event, size)
	for i := range events {
		events[i] = numbered(stream, first+i)
	}
	return events
}

// asLine writes an event as the serializer header_and_text does.
func asLine(e event.Event) string {
	pairs := make([]string, len(e.Headers))
	for i, h := range e.Headers {
		pairs[i] = h.Key + "=" + h.Value
	}
	return "{" + strings.Join(pairs, ", ") + "} " + string(e.Body)
}

// A ledger holds what came out of the agent against what it acknowledged.
// An event may come again, but never changed or ahead of an earlier one of its stream.
type ledger struct {
	mu                    sync.Mutex
	acknowledged, arrived map[int]int // events, by stream
	repeats               int
	fault                 error // the first
}

func newLedger() *ledger { return &ledger{acknowledged: map[int]int{}, arrived: map[int]int{}} }

func (l *ledger) acknowledge(stream, events int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acknowledged[stream] += events
}

func (l *ledger) HandleEvents(_ context.Context, events []event.Event) error {
	for _, e := range events {
		l.arrive(asLine(e))
	}
	return nil
}

func (l *ledger) arrive(line string) {
	var stream, n int
	_, err := fmt.Sscanf(line, "{n=%d} %d", &n, &stream)
	intact := err == nil && line == asLine(numbered(stream, n))

	l.mu.Lock()
	defer l.mu.Unlock()
	switch next := l.arrived[stream]; {
	case l.fault != nil:
	case !intact:
		l.fault = fmt.Errorf("an event of %d bytes was changed: %.200q", len(line), line)
	case n > next:
		l.fault = fmt.Errorf("stream %d: event %d came before event %d", stream, n, next)
	case n < next:
		l.repeats++
	default:
		l.arrived[stream]++
	}
}

// progress returns how many events of a stream have arrived, and the first fault in any.
func (l *ledger) progress(stream int) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.arrived[stream], l.fault
}

// balance sums up, once all that the agent held has come out.
func (l *ledger) balance() (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var acknowledged, missing int
	for stream, n := range l.acknowledged {
		acknowledged += n
		missing += max(0, n-l.arrived[stream])
	}
	summary := fmt.Sprintf("%d events acknowledged, %d missing, %d delivered again", acknowledged, missing, l.repeats)
	if missing > 0 {
		return summary, errors.Join(l.fault, errors.New(summary))
	}
	return summary, l.fault
}

func TestLedgerFindsLossAndChange(t *testing.T) {
	e := numberedBatch(7, 0, 4)
	for name, tc := range map[string]struct {
		arrivals []event.Event
		want     string
	}{
		"repeated and unacknowledged": {[]event.Event{e[0], e[1], e[0], e[1], e[2], e[3]}, ""},
		"last missing":                {e[:2], "1 missing"},
		"middle missing":              {[]event.Event{e[0], e[2], e[3]}, "event 2 came before event 1"},
		"body cut":                    {[]event.Event{e[0], e[1], {Headers: e[2].Headers, Body: e[2].Body[:5]}}, "changed"},
		"header lost":                 {[]event.Event{e[0], e[1], {Body: e[2].Body}}, "changed"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger()
			l.acknowledge(7, 3)
			require.NoError(t, l.HandleEvents(t.Context(), tc.arrivals))
			if _, err := l.balance(); tc.want == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, tc.want)
			}
		})
	}
}
