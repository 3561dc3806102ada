package avro_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	hamba "github.com/hamba/avro/v2"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/millrace/avro"
	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/recording"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/internal/rpc/wire/wiretest"
)

var codec = avro.Codec{}

// A record is an event for hamba/avro.
type record struct {
	Headers map[string]string `avro:"headers"`
	Body    []byte            `avro:"body"`
}

type parameters struct {
	Event  record   `avro:"event"`
	Events []record `avro:"events"`
}

func parametersOf(method wire.Method) hamba.Schema {
	return wiretest.AvroProtocol.Message(string(method)).Request()
}

func long(n int) []byte { return binary.AppendVarint(nil, int64(n)) }

func text[T ~string | []byte](s T) []byte { return append(long(len(s)), s...) }

// opening returns a first call's message, up to its parameters.
func opening(method wire.Method) []byte {
	return slices.Concat(handshake(flumeHash, "", flumeHash), long(0), text(method))
}

func TestHambaReadsOurCalls(t *testing.T) {
	wiretest.Check(t, func(t *rapid.T) {
		method, events := wiretest.DrawCall(t)
		in := bytes.NewReader(wiretest.Unframe(t, codec, wiretest.Call(codec, codec.NewCaller(), method, events)).Message)
		r := hamba.NewReader(in, 1)
		readOurHandshake(t, r)
		var metadata map[string][]byte
		r.ReadVal(wiretest.AvroMetadata, &metadata)
		require.EqualValues(t, method, r.ReadString())
		var got parameters
		r.ReadVal(parametersOf(method), &got)
		require.NoError(t, r.Error)
		require.Zero(t, in.Len())

		if method == wire.Append {
			got.Events = []record{got.Event}
		}
		var decoded []event.Event
		for _, e := range got.Events {
			decoded = append(decoded, event.New(e.Body, e.Headers))
		}
		require.Equal(t, wiretest.Plains(events), wiretest.Plains(decoded))
	})
}

func TestWeReadHambasCallsInAnyBlocksAndPieces(t *testing.T) {
	wiretest.Check(t, func(t *rapid.T) {
		method, events := wiretest.DrawCall(t)
		var call parameters
		for _, e := range events {
			call.Event = record{Headers: e.Headers.Map(), Body: e.Body}
			call.Events = append(call.Events, call.Event)
		}
		encoded, err := hamba.Config{
			BlockLength:            rapid.IntRange(1, 25).Draw(t, "block"),
			DisableBlockSizeHeader: rapid.Bool().Draw(t, "positive counts"),
		}.Freeze().Marshal(parametersOf(method), call)
		require.NoError(t, err)

		var pieces [][]byte
		rest := append(opening(method), encoded...)
		for _, size := range rapid.SliceOf(rapid.IntRange(0, 100)).Draw(t, "pieces") {
			size = min(size, len(rest))
			pieces, rest = append(pieces, rest[:size]), rest[size:]
		}
		wiretest.RequireDecodes(t, codec, wiretest.NettyFrame(7, append(pieces, rest)...), events)
	})
}

func TestRepeatedKeysKeepTheirOrder(t *testing.T) {
	wiretest.Check(t, func(t *rapid.T) {
		method, events := wiretest.DrawCall(t)
		wiretest.RequireDecodes(t, codec, wiretest.Call(codec, codec.NewCaller(), method, events), events)
	})
}

func TestCallMetadataIsSkipped(t *testing.T) {
	metadata, err := hamba.Marshal(wiretest.AvroMetadata, map[string][]byte{"trace": {1, 2}, "": nil})
	require.NoError(t, err)
	frame := wiretest.NettyFrame(1, handshake(flumeHash, "", flumeHash), metadata, text("append"), long(0), text("body"))
	wiretest.RequireDecodes(t, codec, frame, []event.Event{{Body: []byte("body")}})
}

func TestCutOrPaddedCallsStoreNothing(t *testing.T) { wiretest.RequireCutCallsFail(t, codec) }

func TestLyingCountsAreMalformed(t *testing.T) {
	for name, events := range map[string][]byte{
		"events":              long(1 << 30),
		"events, negative":    slices.Concat(long(-1<<30), long(4)),
		"events, least long":  slices.Concat(binary.AppendVarint(nil, math.MinInt64), long(4)),
		"negative block size": slices.Concat(long(-1), long(-2), long(0), long(0)),
		"headers":             slices.Concat(long(1), long(1<<30)),
		"key":                 slices.Concat(long(1), long(1), long(1<<30)),
		"body":                slices.Concat(long(1), long(0), long(1<<30)),
		"negative body":       slices.Concat(long(1), long(0), long(-1)),
		"endless number":      bytes.Repeat([]byte{0xff}, 20),
	} {
		t.Run(name, func(t *testing.T) {
			message := slices.Concat(opening(wire.AppendBatch), events, long(0))
			wiretest.RequireBounded(t, message, func() {
				_, _, err := wiretest.ReadCall(codec.NewResponder(), wire.Frame{Message: message})
				require.ErrorIs(t, err, wire.ErrMalformed)
			})
		})
	}
}

func TestResponsesAreWhatHambaReads(t *testing.T) {
	for name, tc := range map[string]struct {
		method  wire.Method
		outcome error
		want    wiretest.Response
	}{
		"stored":         {wire.AppendBatch, nil, wiretest.Response{Status: "OK"}},
		"failed":         {wire.AppendBatch, bytes.ErrTooLarge, wiretest.Response{Status: "FAILED"}},
		"over a limit":   {wire.AppendBatch, &wire.LimitError{What: "things", Limit: 3}, wiretest.Response{Error: "over the limit of 3 things"}},
		"unknown method": {"drop\n", nil, wiretest.Response{Error: `unknown method "drop\n"`}},
		"ping":           {"", nil, wiretest.Response{}},
	} {
		t.Run(name, func(t *testing.T) {
			responder := codec.NewResponder()
			_, store, err := wiretest.ReadCall(responder, wire.Frame{Serial: 9, Message: append(opening(tc.method), 0)})
			require.NoError(t, err)
			require.Equal(t, tc.method == wire.AppendBatch, store)
			answer := wiretest.Unframe(t, codec, responder.Response(tc.outcome, wire.Notice{}))
			require.EqualValues(t, 9, answer.Serial)
			tc.want.Match = "BOTH"
			require.Equal(t, tc.want, wiretest.AvroResponse(t, answer.Message, true))
		})
	}
}

func TestCallerReadsEachKindOfResponse(t *testing.T) {
	for name, tc := range map[string]struct {
		serial uint32
		body   []byte
		want   string
	}{
		"OK":             {1, []byte{0, 0, 0}, ""},
		"OK, metadata":   {1, slices.Concat(long(1), text("k"), text("v"), []byte{0, 0, 0}), ""},
		"FAILED":         {1, []byte{0, 0, 2}, "FAILED"},
		"UNKNOWN":        {1, []byte{0, 0, 4}, "UNKNOWN"},
		"error":          {1, append([]byte{0, 1, 0}, text("no\nroom")...), `"no\nroom"`},
		"no result":      {1, []byte{0, 0}, "malformed"},
		"handshake only": {1, nil, "malformed"},
		"no such status": {1, []byte{0, 0, 6}, "malformed"},
		"bad boolean":    {1, []byte{0, 2, 0}, "malformed"},
		"bytes after":    {1, []byte{0, 0, 0, 0}, "malformed"},
		"another call's": {2, []byte{0, 0, 0}, "malformed"},
	} {
		t.Run(name, func(t *testing.T) {
			caller := codec.NewCaller()
			caller.Envelope(wire.Append, 1, 0)
			err := readResponse(caller, wire.Frame{Serial: tc.serial, Message: append([]byte{0, 0, 0, 0}, tc.body...)})
			if tc.want == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, tc.want)
			}
		})
	}
}

func FuzzReadCall(f *testing.F) {
	for _, r := range recording.All(f) {
		if r.Codec == codec && !r.Deflate {
			f.Add(slices.Concat(r.Client[:min(2, len(r.Client))]...))
		}
	}
	f.Add(wiretest.FirstCall(codec, wiretest.Standard(2)...))
	f.Add(wiretest.NettyFrame(1, opening(wire.AppendBatch), long(-1), long(2), []byte{0, 0}, long(1), []byte{0, 0, 0}))
	f.Add(wiretest.NettyFrame(1, opening("")))
	f.Fuzz(func(t *testing.T, stream []byte) { wiretest.FuzzCalls(t, codec, stream) })
}

func FuzzReadResponse(f *testing.F) {
	for _, r := range recording.All(f) {
		if r.Codec == codec && !r.Deflate {
			f.Add(r.Server[0])
		}
	}
	f.Add(wiretest.NettyFrame(1, verdict(matchClient), []byte{0, 0, 0}))
	f.Add(wiretest.Refusal(f, codec))
	f.Add(wiretest.NettyFrame(1, verdict(matchNone), []byte{0, 1, 0}, text("error")))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if message, ok := wiretest.FuzzResponse(t, codec, stream); ok {
			require.Equal(t, "OK", wiretest.AvroResponse(t, message, true).Status)
		}
	})
}

func BenchmarkBatch(b *testing.B) { wiretest.Benchmark(b, codec) }

func readResponse(caller wire.Caller, frame wire.Frame) error {
	_, err := caller.ReadResponse(frame)
	return err
}
