package seglog_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
)

func (r *rig) peek(onBatch func()) (numbers []int, damaged int64) {
	view := r.Peek(func(d seglog.Damage) { damaged += d.Events })
	require.NoError(r.t, view(r.t.Context(), func(events []event.Event) error {
		for _, e := range events {
			numbers = append(numbers, numberOf(e))
		}
		onBatch()
		return nil
	}))
	return numbers, damaged
}

func TestPeekShowsWhatIsUncommittedAndEndsWhileAppendsGoOn(t *testing.T) {
	r := onFakeDisk(t, 1, seglog.Options{SegmentSize: 3 * recordSize})
	defer r.Close()
	r.put(0, 30)
	require.Equal(t, between(0, 30), r.read())
	require.NoError(t, r.Commit(0, 3))
	require.NoError(t, r.Commit(12, 4))
	end := 30
	numbers, _ := r.peek(func() {
		r.put(end, end+5)
		end += 5
	})
	require.Equal(t, between(3, 12, 16, 30), numbers)
	require.Equal(t, between(30, end), r.read())
}

func TestPeekLeavesDamageForRead(t *testing.T) {
	r := onFakeDisk(t, 1, seglog.Options{SegmentSize: 3 * recordSize})
	defer r.Close()
	r.put(0, 30)
	r.flip(0, recordSize+recordSize/2)
	numbers, damaged := r.peek(func() {})
	require.Positive(t, damaged)
	require.EqualValues(t, 30, r.Status().Events)
	require.Equal(t, numbers, r.read())
	require.Equal(t, 30-damaged, r.Status().Events)
}
