//go:build interop

package interop_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

// A sender is our client or Java's.
type sender interface {
	Append(ctx context.Context, e event.Event) error
	AppendBatch(ctx context.Context, events []event.Event) error
}

// sendAwkwardEvents sends events that strain a codec, singly and in batches,
// and returns them in the order sent.
func sendAwkwardEvents(t *testing.T, client sender) []event.Event {
	t.Helper()
	awkward := awkwardEvents()
	for i, e := range awkward {
		require.NoError(t, client.Append(t.Context(), e), "event %d", i)
	}
	batch := slices.Concat(awkward, numbered(250)) // three calls
	require.NoError(t, client.AppendBatch(t.Context(), batch))
	return slices.Concat(awkward, batch)
}

func awkwardEvents() []event.Event {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	noise := make([]byte, 1<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	many := map[string]string{}
	for i := range 1000 {
		many[fmt.Sprint("key-", i)] = strings.Repeat("v", i%200)
	}
	return []event.Event{
		{},
		event.New(nil, map[string]string{"": "", "empty": ""}),
		event.New(everyByte, nil),
		event.NewText("Grüße, 世界 🌊\r\n", map[string]string{"ключ": "値 🌊", "nul\x00": "a\x00\n\"b"}),
		event.New(noise, map[string]string{"kind": "incompressible"}),
		event.NewText("short, so it shows what a long body leaves in a reused buffer", nil),
		event.New(bytes.Repeat([]byte("compressible "), 200_000), nil),
		event.New(noise[:8<<10], nil), // where Java's Avro starts a new buffer
		event.NewText("many headers", many),
		event.NewText("long header", map[string]string{"long": strings.Repeat("é", 50_000)}),
	}
}

func numbered(n int) []event.Event {
	events := make([]event.Event, n)
	for i := range events {
		events[i] = event.NewText(fmt.Sprintf("event %05d", i), map[string]string{"n": fmt.Sprint(i)})
	}
	return events
}

// requireEvents compares events in order. The order of headers is lost in Java's maps.
func requireEvents(t *testing.T, want, got []event.Event) {
	t.Helper()
	require.Equal(t, len(want), len(got), "number of events") //nolint:testifylint // Len would print megabytes
	for i := range want {
		require.Equal(t, want[i].Headers.Map(), got[i].Headers.Map(), "headers of event %d", i)
		if !bytes.Equal(want[i].Body, got[i].Body) {
			t.Fatalf("body of event %d: want %d bytes, %.60q; got %d bytes, %.60q",
				i, len(want[i].Body), want[i].Body, len(got[i].Body), got[i].Body)
		}
	}
}
