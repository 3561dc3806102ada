package eventbuf

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

func TestEventsShareNoMemoryWithTheirInputOrWithLaterBatches(t *testing.T) {
	var b Buffer
	var got, want []event.Event
	for i, size := range []int{3, maxKeptBytes, 1, 2} {
		for _, headers := range []event.Headers{{{Key: "k", Value: string(rune('a' + i))}}, nil} {
			e := event.Event{Body: bytes.Repeat([]byte{byte(len(want) + 1)}, size), Headers: headers}
			want = append(want, e.Clone())
			b.Add(e.Body, e.Headers)
			clear(e.Body)
			clear(e.Headers)
		}
		require.Equal(t, 2, b.Len())
		require.Equal(t, 2*size, b.Size())
		got = append(got, b.Take()...)
	}
	require.Equal(t, want, got)
	for _, e := range got {
		require.Len(t, e.Body, cap(e.Body))
		require.Len(t, e.Headers, cap(e.Headers))
	}
}
