package wiretest

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire"
)

// RequireBounded checks that read allocates in proportion to its input. The
// factor allows for an event of two bytes taking 48 in a slice that doubles.
func RequireBounded(t *testing.T, input []byte, read func()) {
	t.Helper()
	require.Less(t, Allocated(read), 1<<20+128*len(input))
}

// FuzzCalls reads any stream as calls. Those that are accepted must survive a
// round trip, and their responses must be frames.
func FuzzCalls(t *testing.T, codec wire.Codec, stream []byte) {
	t.Helper()
	var calls [][]event.Event
	var response []byte
	RequireBounded(t, stream, func() {
		frames, responder := Frames(codec, bytes.NewReader(stream)), codec.NewResponder()
		for range 8 {
			frame, err := frames.Next()
			if err != nil {
				return
			}
			events, store, err := ReadCall(responder, frame)
			if err != nil {
				return
			}
			response = bytes.Clone(responder.Response(nil, wire.Notice{}))
			if store {
				calls = append(calls, events)
			}
		}
	})
	for _, events := range calls {
		RequireDecodes(t, codec, FirstCall(codec, events...), events)
	}
	if response != nil {
		Unframe(t, codec, response)
	}
}

// Refusal returns a response to a first append that has every part of a notice.
func Refusal(tb testing.TB, codec wire.Codec) []byte {
	tb.Helper()
	responder := codec.NewResponder()
	_, _, err := ReadCall(responder, Unframe(tb, codec, Call(codec, codec.NewCaller(), wire.Append, Standard(1))))
	require.NoError(tb, err)
	notice := wire.Notice{Limit: wire.CallSize{Events: 5, Bytes: 500}, Refusal: wire.ErrBusy, Reason: "why", Closing: true}
	return responder.Response(wire.ErrBusy, notice)
}

// FuzzResponse reads any stream as the response to a first append. It returns the
// message if the caller took it for OK.
func FuzzResponse(t *testing.T, codec wire.Codec, stream []byte) (message []byte, ok bool) {
	t.Helper()
	caller := codec.NewCaller()
	caller.Envelope(wire.Append, 1, 0)
	RequireBounded(t, stream, func() {
		frame, err := Frames(codec, bytes.NewReader(stream)).Next()
		if err == nil {
			_, err = caller.ReadResponse(frame)
		}
		message, ok = frame.Message, err == nil
	})
	return message, ok
}

// RequireCutCallsFail checks that no proper prefix of a call's message, and no
// message with bytes after the call, gives events to store.
func RequireCutCallsFail(t *testing.T, codec wire.Codec) {
	t.Helper()
	message := Unframe(t, codec, FirstCall(codec, Standard(2)...)).Message
	for end := range len(message) + 2 {
		_, store, err := ReadCall(codec.NewResponder(), wire.Frame{Message: append(bytes.Clone(message), 0)[:end]})
		if end != len(message) {
			require.ErrorIs(t, err, wire.ErrMalformed, "%d of %d bytes", end, len(message))
		}
		require.Equal(t, end == len(message), store)
	}
}

const benchmarkBatch = 100

// Benchmark times the encoding and the decoding of a batch of standard events,
// on a connection that is past its handshake.
func Benchmark(b *testing.B, codec wire.Codec) {
	b.Helper()
	events, caller, responder := Standard(benchmarkBatch), codec.NewCaller(), codec.NewResponder()
	_, _, err := ReadCall(responder, Unframe(b, codec, Call(codec, caller, wire.AppendBatch, nil)))
	require.NoError(b, err)
	_, err = caller.ReadResponse(Unframe(b, codec, responder.Response(nil, wire.Notice{})))
	require.NoError(b, err)
	frame := Unframe(b, codec, Call(codec, caller, wire.AppendBatch, events))

	b.Run("encode", func(b *testing.B) {
		b.SetBytes(int64(len(frame.Message)))
		b.ReportAllocs()
		var buffer []byte
		for b.Loop() {
			buffer = codec.AppendEvents(buffer[:0], events)
			caller.Envelope(wire.AppendBatch, len(events), len(buffer))
		}
	})
	b.Run("decode", func(b *testing.B) {
		b.SetBytes(int64(len(frame.Message)))
		b.ReportAllocs()
		for b.Loop() {
			if _, _, err := ReadCall(responder, frame); err != nil {
				b.Fatal(err)
			}
		}
	})
}
