// Package wiretest holds what the tests of the codecs and the server share:
// sample events, ways to build and read frames, and the checks that every
// [wire.Codec] must pass.
package wiretest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"flag"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire"
)

// limit is the size of the largest call that this package reads.
const limit = 64 << 20

// Check is [rapid.Check] with a fixed seed, unless -rapid.seed gives one.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		require.NoError(t, seed.Set("1"))
	}
	rapid.Check(t, property)
}

// DrawCall draws a method and events for it. Keys often repeat, and lengths and
// counts lie on both sides of those at which an encoding changes form.
func DrawCall(t *rapid.T) (wire.Method, []event.Event) {
	text := rapid.OneOf(rapid.SampledFrom([]string{"", "a", "b"}), rapid.String(),
		rapid.Map(rapid.IntRange(60, 130), func(n int) string { return strings.Repeat("x", n) }))
	header := rapid.Custom(func(t *rapid.T) event.Header {
		return event.Header{Key: text.Draw(t, "key"), Value: text.Draw(t, "value")}
	})
	one := rapid.Custom(func(t *rapid.T) event.Event {
		body := append(rapid.SliceOf(rapid.Byte()).Draw(t, "body"), text.Draw(t, "more")...)
		return event.Event{Headers: rapid.SliceOfN(header, 0, 5).Draw(t, "headers"), Body: body}
	})
	if rapid.Bool().Draw(t, "single") {
		return wire.Append, []event.Event{one.Draw(t, "event")}
	}
	n := rapid.IntRange(0, 20).Draw(t, "count")
	return wire.AppendBatch, rapid.SliceOfN(one, n, n).Draw(t, "events")
}

// Standard returns n events with a 200-byte body and three short headers.
func Standard(n int) []event.Event {
	e := event.NewText(strings.Repeat("0123456789", 20), map[string]string{"host": "web-1", "app": "shop", "level": "info"})
	return slices.Repeat([]event.Event{e}, n)
}

// A Plain is an event as Flume sees it, in a form that compares equal.
type Plain struct {
	Headers map[string]string
	Body    string
}

// Plains converts events for comparing.
func Plains(events []event.Event) []Plain {
	plains := make([]Plain, len(events))
	for i, e := range events {
		plains[i] = Plain{Headers: e.Headers.Map(), Body: string(e.Body)}
	}
	return plains
}

// Call returns the frame of the caller's next call.
func Call(codec wire.Codec, caller wire.Caller, method wire.Method, events []event.Event) []byte {
	encoded := codec.AppendEvents(nil, events)
	head, tail := caller.Envelope(method, len(events), len(encoded))
	return slices.Concat(head, encoded, tail)
}

// FirstCall returns an appendBatch that can open a connection.
func FirstCall(codec wire.Codec, events ...event.Event) []byte {
	return Call(codec, codec.NewCaller(), wire.AppendBatch, events)
}

// Piece puts its length before data, which also makes a Thrift frame of it.
func Piece(data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
}

// NettyFrame returns an Avro frame of the given pieces.
func NettyFrame(serial uint32, pieces ...[]byte) []byte {
	frame := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, serial), uint32(len(pieces)))
	for _, piece := range pieces {
		frame = append(frame, Piece(piece)...)
	}
	return frame
}

// Frames returns a reader of the codec's frames.
func Frames(codec wire.Codec, in io.Reader) *wire.FrameReader {
	return &wire.FrameReader{In: bufio.NewReader(in), Framing: codec.Framing(), Limit: limit}
}

// Unframe returns the first frame of stream.
func Unframe(t require.TestingT, codec wire.Codec, stream []byte) wire.Frame {
	frame, err := Frames(codec, bytes.NewReader(stream)).Next()
	require.NoError(t, err)
	return frame
}

// ReadCall decodes frame under generous limits.
func ReadCall(responder wire.Responder, frame wire.Frame) (events []event.Event, store bool, err error) {
	batch := wire.Batch{Limits: wire.Limits{Bytes: limit, Events: limit, Headers: limit}}
	store, err = responder.ReadCall(frame, &batch)
	return batch.Events(), store, err
}

// RequireDecodes checks that stream is a first call that holds want, and that
// no decoded slice has capacity to grow into another.
func RequireDecodes(t require.TestingT, codec wire.Codec, stream []byte, want []event.Event) {
	got, store, err := ReadCall(codec.NewResponder(), Unframe(t, codec, stream))
	require.NoError(t, err)
	require.True(t, store)
	for i := range got {
		require.Len(t, got[i].Body, cap(got[i].Body))
		require.Len(t, got[i].Headers, cap(got[i].Headers))
		grown := got[i]
		grown.Body = append(grown.Body, "overflow"...)
		grown.Headers.Set("a key that no event has", "overflow")
	}
	require.Equal(t, Plains(want), Plains(got))
}

// Allocated returns the bytes that the process allocates while f runs.
func Allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}
