package eventprint_test

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/cli/internal/eventprint"
	"example.com/millrace/event"
)

func TestFormats(t *testing.T) {
	for want, format := range map[string]eventprint.Format{
		"a\x1b\nb\n":      nil,
		`a\x1b\nb` + "\n": eventprint.Escaped,
		`{"headers":{"k":"v"},"body":"a\u001b\nb"}` + "\n": eventprint.JSON,
	} {
		var out strings.Builder
		e := event.NewText("a\x1b\nb", map[string]string{"k": "v"})
		require.NoError(t, eventprint.New(&out, format).HandleEvents(t.Context(), []event.Event{e}))
		require.Equal(t, want, out.String())
	}
}

func TestCallsDoNotInterleave(t *testing.T) {
	var out bytes.Buffer
	var callers sync.WaitGroup
	printer := eventprint.New(&out, nil)
	for _, letter := range []string{"a", "b", "c", "d"} {
		call := slices.Repeat([]event.Event{event.NewText(strings.Repeat(letter, 999), nil)}, 1000)
		callers.Go(func() { assert.NoError(t, printer.HandleEvents(t.Context(), call)) })
	}
	callers.Wait()
	lines := strings.Fields(out.String())
	require.Len(t, lines, 4000)
	require.Len(t, slices.Compact(lines), 4)
}

func TestAFailedWriteFailsEveryLaterCall(t *testing.T) {
	r, w := io.Pipe()
	require.NoError(t, r.Close())
	printer := eventprint.New(w, nil)
	require.NoError(t, printer.Err())
	require.ErrorIs(t, printer.HandleEvents(t.Context(), []event.Event{{}}), io.ErrClosedPipe)
	require.ErrorIs(t, printer.HandleEvents(t.Context(), nil), io.ErrClosedPipe)
	<-printer.Failed()
	require.ErrorIs(t, printer.Err(), io.ErrClosedPipe)
}
