package serializer

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"
	"go.uber.org/goleak"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func build(name string, props config.Properties) (component.Serializer, error) {
	return component.Nested(&component.Setup{}, Types(), "serializer", name, props)
}

func encoderOf(tb testing.TB, name string, props config.Properties, w io.Writer) component.Encoder {
	tb.Helper()
	s, err := build(name, props)
	require.NoError(tb, err)
	encoder, err := s.NewEncoder(w)
	require.NoError(tb, err)
	return encoder
}

func encode(encoder component.Encoder, events []event.Event) error {
	for i := range events {
		if err := encoder.Encode(&events[i]); err != nil {
			return err
		}
	}
	return encoder.Flush()
}

var samples = []event.Event{
	event.NewText("hello", map[string]string{"a": "1", "b": "é"}),
	{},
	event.NewText("two\nlines\x00\xff", nil),
}

func TestTextFormats(t *testing.T) {
	for _, tc := range []struct{ name, newline, want string }{
		{"TEXT", "", "hello\n\ntwo\nlines\x00\xff\n"},
		{"org.apache.flume.serialization.BodyTextEventSerializer$Builder", "false", "hellotwo\nlines\x00\xff"},
		{"header_and_text", "true", "{a=1, b=é} hello\n{} \n{} two\nlines\x00\xff\n"},
		{"HEADER_AND_TEXT", "false", "{a=1, b=é} hello{} {} two\nlines\x00\xff"},
	} {
		var out bytes.Buffer
		require.NoError(t, encode(encoderOf(t, tc.name, config.Properties{"appendNewline": tc.newline}, &out), samples))
		require.Equal(t, tc.want, out.String())
	}
}

// readBlocks decodes a container with the Avro library, and with decompressors
// of its own for the codecs that the library lacks.
func readBlocks(t *testing.T, file []byte) (blocks [][]event.Event) {
	t.Helper()
	r := avro.NewReader(bytes.NewReader(file), 1024)
	var header ocf.Header
	r.ReadVal(ocf.HeaderSchema, &header)
	for count := r.ReadLong(); r.Error == nil; count = r.ReadLong() {
		data := r.ReadBytes()
		var marker [16]byte
		r.Read(marker[:])
		require.NoError(t, r.Error)
		blocks = append(blocks, readBlock(t, header, count, data, marker))
	}
	require.ErrorIs(t, r.Error, io.EOF)
	return blocks
}

func readBlock(t *testing.T, header ocf.Header, count int64, data []byte, marker [16]byte) (events []event.Event) {
	t.Helper()
	var plain io.Reader = bytes.NewReader(data)
	var err error
	codec := header.Meta["avro.codec"]
	switch string(codec) {
	case "bzip2":
		plain, codec = bzip2.NewReader(plain), nil
	case "xz":
		codec = nil
		plain, err = xz.NewReader(plain)
		require.NoError(t, err)
	}
	data, err = io.ReadAll(plain)
	require.NoError(t, err)

	header.Meta = map[string][]byte{"avro.schema": header.Meta["avro.schema"], "avro.codec": codec}
	w := avro.NewWriter(nil, 0)
	w.WriteVal(ocf.HeaderSchema, header)
	w.WriteLong(count)
	w.WriteBytes(data)
	decoder, err := ocf.NewDecoder(bytes.NewReader(append(w.Buffer(), marker[:]...)))
	require.NoError(t, err)
	defer decoder.Close()
	for decoder.HasNext() {
		var record struct {
			Headers map[string]string `avro:"headers"`
			Body    []byte            `avro:"body"`
		}
		require.NoError(t, decoder.Decode(&record))
		events = append(events, event.NewText(string(record.Body), record.Headers))
	}
	require.NoError(t, decoder.Error())
	return events
}

func TestEachFlushLeavesAWholeContainer(t *testing.T) {
	for _, codec := range []string{"null", "deflate", "snappy", "bzip2", "xz", "zstandard"} {
		t.Run(codec, func(t *testing.T) {
			var out bytes.Buffer
			encoder := encoderOf(t, "avro_event", config.Properties{"compressionCodec": codec}, &out)
			require.NoError(t, encoder.Flush())
			require.Empty(t, readBlocks(t, out.Bytes()))

			large := []event.Event{event.New(bytes.Repeat([]byte("compress me "), 10000), nil)}
			require.NoError(t, errors.Join(encode(encoder, samples), encoder.Flush(), encode(encoder, large)))
			require.Equal(t, fmt.Sprint([][]event.Event{samples, large}), fmt.Sprint(readBlocks(t, out.Bytes())))
			require.Equal(t, codec != "null", out.Len() < 10000, "whether it is compressed")
		})
	}
}

func TestAHeaderThatIsNotUTF8LeavesAContainerValid(t *testing.T) {
	var out bytes.Buffer
	events := []event.Event{event.NewText("\xff", map[string]string{"k\xfe": "caf\xe9"})}
	require.NoError(t, encode(encoderOf(t, "avro_event", nil, &out), events))
	require.Equal(t, [][]event.Event{{event.NewText("\xff", map[string]string{"k\uFFFD": "caf\uFFFD"})}}, readBlocks(t, out.Bytes()))
	require.Equal(t, "caf\xe9", events[0].Headers[0].Value, "other sinks share the event")
}

func TestABlockEndsAtTheSyncInterval(t *testing.T) {
	var out bytes.Buffer
	e := event.New(make([]byte, 40), nil)
	encoder := encoderOf(t, "avro_event", config.Properties{"syncIntervalBytes": "100"}, &out)
	require.NoError(t, encode(encoder, []event.Event{e, e, e, e}))
	require.Equal(t, fmt.Sprint([][]event.Event{{e, e, e}, {e}}), fmt.Sprint(readBlocks(t, out.Bytes())))
}

func TestAnUnknownCodecIsRefused(t *testing.T) {
	_, err := build("avro_event", config.Properties{"compressionCodec": "gzip"})
	require.ErrorContains(t, err, `serializer.compressionCodec = "gzip"`)
}

type breakable struct{ err error }

func (b *breakable) Write(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	return len(p), nil
}

func TestWriteErrorsAreReturned(t *testing.T) {
	for _, kind := range Types() {
		var w breakable
		encoder := encoderOf(t, kind.Name, nil, &w)
		w.err = io.ErrClosedPipe
		require.ErrorIs(t, encode(encoder, []event.Event{*withLiteral(click, clickSchema)}), io.ErrClosedPipe, kind.Name)
	}
}

func BenchmarkSerializers(b *testing.B) {
	events := make([]event.Event, 5000)
	for i := range events {
		body := fmt.Sprintf("10.0.%d.%d GET /items/%d HTTP/1.1 200 %d", i%7, i%251, i*7919, i*31%9973)
		events[i] = event.NewText(fmt.Sprintf("%-100s", body), map[string]string{"host": "web-1", "timestamp": fmt.Sprint(1700000000000 + i)})
	}
	run := func(label, name string, props config.Properties) {
		b.Run(label, func(b *testing.B) {
			encoder := encoderOf(b, name, props, bufio.NewWriter(io.Discard))
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, encode(encoder, events))
			}
			b.ReportMetric(float64(b.N*len(events))/b.Elapsed().Seconds(), "events/s")
		})
	}
	run("text", "text", nil)
	run("header_and_text", "header_and_text", nil)
	for _, codec := range []string{"null", "deflate", "snappy", "bzip2", "xz", "zstandard"} {
		run("avro_event/"+codec, "avro_event", config.Properties{"compressionCodec": codec})
	}
}
