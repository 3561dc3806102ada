package thriftcodec

import (
	"bytes"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/internal/rpc/wire/wiretest"
	"example.com/millrace/thriftgen"
)

func forEachEncoding(t *testing.T, test func(*testing.T, Codec)) {
	t.Helper()
	for _, codec := range []Codec{{compact: true}, {}} {
		t.Run(codec.String(), func(t *testing.T) { test(t, codec) })
	}
}

// message has the library write a message with sequence number 1.
func message(c Codec, name wire.Method, kind thrift.TMessageType, body value) wire.Frame {
	out := thrift.NewTMemoryBuffer()
	p := wiretest.ThriftProtocol(c.compact, out)
	must(p.WriteMessageBegin(inMemory, string(name), kind, 1))
	must(body.write(p))
	return wire.Frame{Message: out.Bytes()}
}

// appendOf returns an append whose event has these fields.
func appendOf(c Codec, fields ...field) wire.Frame {
	return message(c, wire.Append, thrift.CALL, structOf(field{1, structOf(fields...)}))
}

// generatedRead decodes a call with thriftgen.
func generatedRead(t require.TestingT, c Codec, call []byte) (wire.Method, []event.Event) {
	in := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(call)}
	p := wiretest.ThriftProtocol(c.compact, in)
	name, kind, _, err := p.ReadMessageBegin(inMemory)
	require.NoError(t, err)
	require.Equal(t, thrift.CALL, kind)
	var batch thriftgen.ThriftSourceProtocolAppendBatchArgs
	if name == "append" {
		var one thriftgen.ThriftSourceProtocolAppendArgs
		require.NoError(t, one.Read(inMemory, p))
		batch.Events = append(batch.Events, one.Event)
	} else {
		require.NoError(t, batch.Read(inMemory, p))
	}
	require.Zero(t, in.Len())
	var events []event.Event
	for _, e := range batch.Events {
		events = append(events, event.New(e.Body, e.Headers))
	}
	return wire.Method(name), events
}

func TestGeneratedCodeReadsOurCalls(t *testing.T) {
	forEachEncoding(t, func(t *testing.T, c Codec) {
		t.Helper()
		wiretest.Check(t, func(t *rapid.T) {
			caller := c.NewCaller()
			for range 2 {
				method, events := wiretest.DrawCall(t)
				gotMethod, got := generatedRead(t, c, wiretest.Unframe(t, c, wiretest.Call(c, caller, method, events)).Message)
				require.Equal(t, method, gotMethod)
				require.Equal(t, wiretest.Plains(events), wiretest.Plains(got))
			}
		})
	})
}

func TestWeReadGeneratedCalls(t *testing.T) {
	forEachEncoding(t, func(t *testing.T, c Codec) {
		t.Helper()
		wiretest.Check(t, func(t *rapid.T) {
			method, events := wiretest.DrawCall(t)
			var batch thriftgen.ThriftSourceProtocolAppendBatchArgs
			for _, e := range events {
				batch.Events = append(batch.Events, &thriftgen.ThriftFlumeEvent{Headers: e.Headers.Map(), Body: e.Body})
			}
			arguments := generated(&batch)
			if method == wire.Append {
				arguments = generated(&thriftgen.ThriftSourceProtocolAppendArgs{Event: batch.Events[0]})
			}
			wiretest.RequireDecodes(t, c, wiretest.Piece(message(c, method, thrift.CALL, arguments).Message), events)
		})
	})
}

func TestUnknownRepeatedAndShuffledFieldsReadAsInGeneratedCode(t *testing.T) {
	forEachEncoding(t, func(t *testing.T, c Codec) {
		t.Helper()
		wiretest.Check(t, func(t *rapid.T) {
			method, events := wiretest.DrawCall(t)
			var items []value
			for _, e := range events[:min(len(events), 3)] {
				fields := []field{{1, headersOf(e.Headers)}, {2, stringOf(string(e.Body))}}
				if rapid.Bool().Draw(t, "repeat") {
					fields = append(fields, field{1, headersOf(event.Headers{{Key: "again"}})}, field{2, stringOf("again")})
				}
				items = append(items, drawStructAround(t, 2, fields...))
			}
			argument := listOf(thrift.STRUCT, items...)
			if method == wire.Append {
				argument = items[0]
			}
			call := message(c, method, thrift.CALL, drawStructAround(t, 2, field{1, argument})).Message
			_, want := generatedRead(t, c, call)
			wiretest.RequireDecodes(t, c, wiretest.Piece(call), want)
		})
	})
}

func TestSkippingIsBounded(t *testing.T) {
	forEachEncoding(t, func(t *testing.T, c Codec) {
		t.Helper()
		read := func(unknown value) (allocated int, err error) {
			frame := appendOf(c, field{1, headersOf(nil)}, field{2, stringOf("")}, field{3, unknown})
			return wiretest.Allocated(func() { _, _, err = wiretest.ReadCall(c.NewResponder(), frame) }), err
		}
		nested := structOf()
		for range thrift.DEFAULT_RECURSION_DEPTH - 1 {
			nested = structOf(field{1, nested})
		}
		_, err := read(nested)
		require.NoError(t, err)
		_, err = read(structOf(field{1, nested}))
		require.ErrorContains(t, err, "Depth limit")

		allocated, err := read(listOf(thrift.STRING, stringOf(string(make([]byte, 4<<20)))))
		require.NoError(t, err)
		require.Less(t, allocated, 1<<20, "a skipped string is not copied")
	})
}

func TestCutOrPaddedCallsStoreNothing(t *testing.T) {
	forEachEncoding(t, func(t *testing.T, c Codec) {
		t.Helper()
		wiretest.RequireCutCallsFail(t, c)
	})
}

func TestWrongCallsAreMalformed(t *testing.T) {
	forEachEncoding(t, func(t *testing.T, c Codec) {
		t.Helper()
		headers, body := field{1, headersOf(nil)}, field{2, stringOf("body")}
		batchOf := func(fields ...field) wire.Frame {
			return message(c, wire.AppendBatch, thrift.CALL, structOf(fields...))
		}
		for name, frame := range map[string]wire.Frame{
			"no headers":       appendOf(c, body),
			"no body":          appendOf(c, headers),
			"map of numbers":   appendOf(c, field{1, mapOf(thrift.STRING, thrift.I32, stringOf("k"), i32Of(0))}, body),
			"lying headers":    appendOf(c, field{1, lyingMap}, body),
			"lying unknown":    appendOf(c, headers, body, field{3, lyingList}),
			"lying list":       batchOf(field{1, lyingList}),
			"list of strings":  batchOf(field{1, listOf(thrift.STRING, stringOf("long enough"))}),
			"no argument":      batchOf(),
			"wrong argument":   batchOf(field{1, structOf(headers, body)}),
			"argument twice":   batchOf(field{1, listOf(thrift.STRUCT)}, field{1, listOf(thrift.STRUCT)}),
			"not a call":       message(c, wire.Append, thrift.REPLY, structOf()),
			"an endless name":  message(c, wire.Method(make([]byte, 2000)), thrift.CALL, structOf()),
			"another encoding": appendOf(Codec{compact: !c.compact}, headers, body),
		} {
			wiretest.RequireBounded(t, frame.Message, func() {
				_, store, err := wiretest.ReadCall(c.NewResponder(), frame)
				require.ErrorIs(t, err, wire.ErrMalformed, name)
				require.False(t, store, name)
			})
		}
	})
}

func TestResponsesAreWhatGeneratedCodeReads(t *testing.T) {
	forEachEncoding(t, func(t *testing.T, c Codec) {
		t.Helper()
		responder := c.NewResponder()
		for _, tc := range []struct {
			method  wire.Method
			outcome error
			want    wiretest.Response
		}{
			{"drop\n", nil, wiretest.Response{Error: `unknown method "drop\n"`}},
			{wire.AppendBatch, nil, wiretest.Response{Status: "OK"}},
			{wire.AppendBatch, bytes.ErrTooLarge, wiretest.Response{Status: "FAILED"}},
			{wire.AppendBatch, &wire.LimitError{What: "things", Limit: 3}, wiretest.Response{Error: "over the limit of 3 things"}},
		} {
			_, store, err := wiretest.ReadCall(responder, message(c, tc.method, thrift.CALL, structOf(field{1, listOf(thrift.STRUCT)})))
			require.NoError(t, err)
			require.Equal(t, tc.method == wire.AppendBatch, store)
			got, sequence := wiretest.ThriftResponse(t, c.compact, wiretest.Unframe(t, c, responder.Response(tc.outcome, wire.Notice{})).Message)
			require.Equal(t, tc.want, got)
			require.EqualValues(t, 1, sequence)
		}
	})
}

func TestCallerReadsEachKindOfResponse(t *testing.T) {
	forEachEncoding(t, func(t *testing.T, c Codec) {
		t.Helper()
		reply := func(fields ...field) wire.Frame { return message(c, wire.Append, thrift.REPLY, structOf(fields...)) }
		ok := field{0, i32Of(0)}
		caller := c.NewCaller()
		caller.Envelope(wire.Append, 1, 0)
		require.NoError(t, readResponse(caller, reply(ok)))
		require.NoError(t, readResponse(caller, reply(field{5, stringOf("news")}, ok)))
		for want, frame := range map[string]wire.Frame{
			"FAILED":            reply(field{0, i32Of(1)}),
			"ERROR":             reply(field{0, i32Of(2)}),
			"UNKNOWN":           reply(field{0, i32Of(3)}),
			"status 9":          reply(field{0, i32Of(9)}),
			`"no\nroom"`:        message(c, wire.Append, thrift.EXCEPTION, generated(thrift.NewTApplicationException(6, "no\nroom"))),
			"no status":         reply(),
			"is not a response": message(c, wire.Append, thrift.CALL, structOf(ok)),
			"for call":          message(c, wire.AppendBatch, thrift.REPLY, structOf(ok)),
			"malformed":         {},
		} {
			require.ErrorContains(t, readResponse(caller, frame), want)
		}
		caller.Envelope(wire.Append, 1, 0)
		require.ErrorIs(t, readResponse(caller, reply(ok)), wire.ErrMalformed, "it answers the call before")
	})
}

func FuzzReadCall(f *testing.F) {
	for _, c := range []Codec{{compact: true}, {}} {
		f.Add(c.compact, wiretest.FirstCall(c, wiretest.Standard(2)...))
		unknown := structOf(field{1, listOf(thrift.STRING, stringOf("x"))}, field{99, i32Of(1)})
		f.Add(c.compact, wiretest.Piece(appendOf(c, field{2, stringOf("b")}, field{40, unknown}, field{1, headersOf(nil)}).Message))
	}
	f.Fuzz(func(t *testing.T, compact bool, stream []byte) { wiretest.FuzzCalls(t, Codec{compact}, stream) })
}

func FuzzReadResponse(f *testing.F) {
	for _, c := range []Codec{{compact: true}, {}} {
		f.Add(c.compact, wiretest.Piece(message(c, wire.Append, thrift.REPLY, structOf(field{0, i32Of(0)})).Message))
		f.Add(c.compact, wiretest.Refusal(f, c))
		f.Add(c.compact, wiretest.Piece(message(c, wire.Append, thrift.EXCEPTION, structOf(field{1, stringOf("no")})).Message))
	}
	f.Fuzz(func(t *testing.T, compact bool, stream []byte) {
		if message, ok := wiretest.FuzzResponse(t, Codec{compact}, stream); ok {
			answer, sequence := wiretest.ThriftResponse(t, compact, message)
			require.Equal(t, "OK", answer.Status)
			require.EqualValues(t, 1, sequence)
		}
	})
}

func BenchmarkCompactBatch(b *testing.B) { wiretest.Benchmark(b, Compact) }
func BenchmarkBinaryBatch(b *testing.B)  { wiretest.Benchmark(b, Binary) }

func readResponse(caller wire.Caller, frame wire.Frame) error {
	_, err := caller.ReadResponse(frame)
	return err
}
