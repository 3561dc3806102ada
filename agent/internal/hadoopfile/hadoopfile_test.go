package hadoopfile

import (
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestCodecsHaveFlumesSpellings(t *testing.T) {
	for name, extension := range map[string]string{
		"gzip": ".gz", "GZIP": ".gz", "GzipCodec": ".gz", "default": ".deflate", "deflate": ".deflate", "bzip2": ".bz2",
		"org.apache.hadoop.io.compress.SnappyCodec": ".snappy", "lz4codec": ".lz4", "zstandard": ".zst",
	} {
		codec, err := FindCodec(name)
		require.NoError(t, err)
		require.Equal(t, extension, codec.Extension())
	}
	for _, name := range []string{"lzo", "lzop", "com.hadoop.compression.lzo.LzopCodec", "codec", ""} {
		_, err := FindCodec(name)
		require.ErrorContains(t, err, strconv.Quote(name))
	}
}

// decompress reads any number of streams, as Hadoop does.
func decompress(t *testing.T, codec *Codec, data []byte) []byte {
	t.Helper()
	var plain bytes.Buffer
	for in := bytes.NewBuffer(data); in.Len() > 0; {
		var r io.Reader
		var err error
		switch codec.extension {
		case ".gz":
			r, err = gzip.NewReader(in)
		case ".deflate":
			r, err = zlib.NewReader(in)
		case ".bz2":
			r = bzip2.NewReader(in)
		case ".zst":
			r, err = zstd.NewReader(io.MultiReader(in), zstd.WithDecoderConcurrency(1))
		default:
			r = bytes.NewReader(readFrame(t, codec, in))
		}
		require.NoError(t, err)
		_, err = plain.ReadFrom(r)
		require.NoError(t, err)
	}
	return plain.Bytes()
}

func readFrame(t *testing.T, codec *Codec, in *bytes.Buffer) []byte {
	t.Helper()
	const hadoopsBuffer = 256 << 10
	size := readInt(in)
	packed := in.Next(readInt(in))
	require.Positive(t, size)
	require.LessOrEqual(t, max(size, len(packed)), hadoopsBuffer)
	plain := make([]byte, size)
	var n int
	var err error
	if codec.extension == ".lz4" {
		n, err = lz4.UncompressBlock(packed, plain)
	} else {
		plain, err = snappy.DecodeStrict(nil, packed)
		n = len(plain)
	}
	require.NoError(t, err)
	require.Equal(t, size, n)
	return plain
}

func readInt(in *bytes.Buffer) int { return int(binary.BigEndian.Uint32(in.Next(4))) }

func readVInt(in *bytes.Buffer) (n int) {
	first := int(int8(in.Next(1)[0]))
	if first >= 0 {
		return first
	}
	for _, b := range in.Next(-112 - first) {
		n = n<<8 | int(b)
	}
	return n
}

// bodies is a serializer with no framing.
type bodies struct {
	component.NoKeys
	w io.Writer
}

func (bodies) NewEncoder(w io.Writer) (component.Encoder, error) { return bodies{w: w}, nil }

func (b bodies) Encode(e *event.Event) error {
	if string(e.Body) == "unfit" {
		return component.ErrUnfit
	}
	_, err := b.w.Write(e.Body)
	return err
}

func (bodies) Flush() error { return nil }

// batches has no events, empty ones, noise that does not shrink, and more than a
// block.
func batches(codec *Codec) [][]event.Event {
	noise := make([]byte, frameSize+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	all := [][]event.Event{nil, {{}}, {{Body: []byte("a")}, {}, {Body: noise[:128]}}, nil}
	if codec == nil || codec.extension != ".bz2" { // which takes seconds under the race detector
		all = append(all, []event.Event{{Body: noise}, {Body: bytes.Repeat([]byte("line "), blockSize/5)}, {Body: []byte("z")}})
	}
	for _, batch := range all {
		for i := range batch {
			batch[i].Headers.Set("timestamp", strconv.Itoa(i-1))
		}
	}
	return all
}

// afterEachFlush writes the batches, and gives check the file and its events.
func afterEachFlush(t *testing.T, s component.Serializer, codec *Codec, check func(file []byte, events []event.Event)) {
	t.Helper()
	var file bytes.Buffer
	encoder, err := s.NewEncoder(&file)
	require.NoError(t, err)
	var written []event.Event
	for _, batch := range batches(codec) {
		for i := range batch {
			require.NoError(t, encoder.Encode(&batch[i]))
		}
		require.NoError(t, encoder.Flush())
		written = append(written, batch...)
		check(file.Bytes(), written)

		size := file.Len()
		require.NoError(t, encoder.Flush())
		require.Equal(t, size, file.Len(), "an idle flush writes nothing")
	}
}

func TestACompressedFileIsValidAfterEachFlush(t *testing.T) {
	for _, codec := range codecs {
		t.Run(codec.name, func(t *testing.T) {
			afterEachFlush(t, Compressed(codec, bodies{}), codec, func(file []byte, events []event.Event) {
				var want []byte
				for _, e := range events {
					want = append(want, e.Body...)
				}
				require.True(t, bytes.Equal(want, decompress(t, codec, file)))
				require.True(t, bytes.Equal(want, decompress(t, codec, recompress(t, Compressed(codec, bodies{}), file))))
				require.True(t, len(file) > 0 || codec.name == "Snappy" || codec.name == "Lz4")
			})
		})
	}
}

// readSequence checks a file's header and markers, and returns its records.
func readSequence(t *testing.T, file []byte, codec *Codec, text bool) (events []event.Event) {
	t.Helper()
	header := "SEQ\x06\x21org.apache.hadoop.io.LongWritable" +
		map[bool]string{true: "\x19org.apache.hadoop.io.Text", false: "\x22org.apache.hadoop.io.BytesWritable"}[text]
	if codec == nil {
		header += "\x00\x00"
	} else {
		header += fmt.Sprintf("\x01\x01%c%s", len(codec.class()), codec.class())
	}
	in := bytes.NewBuffer(file)
	require.Equal(t, header+"\x00\x00\x00\x00", string(in.Next(len(header)+4)))
	sync := append([]byte("\xff\xff\xff\xff"), in.Next(16)...)
	add := func(key, value []byte) {
		body := bytes.NewBuffer(value)
		size := map[bool]func(*bytes.Buffer) int{true: readVInt, false: readInt}[text](body)
		require.Equal(t, size, body.Len())
		events = append(events, event.New(body.Bytes(), map[string]string{"timestamp": fmt.Sprint(int64(binary.BigEndian.Uint64(key)))}))
	}
	for codec == nil && in.Len() > 0 {
		if bytes.HasPrefix(in.Bytes(), sync) {
			in.Next(len(sync))
			continue
		}
		size, keySize := readInt(in), readInt(in)
		add(in.Next(keySize), in.Next(size-keySize))
	}
	for in.Len() > 0 {
		require.Equal(t, sync, in.Next(len(sync)))
		records := readVInt(in)
		var parts [4]*bytes.Buffer
		for i := range parts {
			parts[i] = bytes.NewBuffer(decompress(t, codec, in.Next(readVInt(in))))
		}
		for range records {
			add(parts[1].Next(readVInt(parts[0])), parts[3].Next(readVInt(parts[2])))
		}
	}
	return events
}

func TestASequenceFileIsValidAfterEachFlush(t *testing.T) {
	for _, codec := range append([]*Codec{nil}, codecs...) {
		for _, text := range []bool{false, true} {
			afterEachFlush(t, SequenceFile(codec, text), codec, func(file []byte, events []event.Event) {
				got := readSequence(t, file, codec, text)
				require.Len(t, got, len(events))
				if codec != nil {
					require.True(t, reflect.DeepEqual(got, readSequence(t, recompress(t, SequenceFile(codec, text), file), codec, text)))
				}
				for i, e := range events {
					require.Equal(t, e.Headers, got[i].Headers)
					require.True(t, bytes.Equal(e.Body, got[i].Body))
				}
			})
		}
	}
}

func recompress(t *testing.T, s component.Serializer, file []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, s.(Recompressor).Recompress(&out, bytes.NewReader(file)))
	return out.Bytes()
}

// encodeLines flushes after each batch of that size.
func encodeLines(tb testing.TB, s component.Serializer, lines, batch int) []byte {
	tb.Helper()
	var file bytes.Buffer
	encoder, err := s.NewEncoder(&file)
	require.NoError(tb, err)
	for i := 1; i <= lines; i++ {
		e := event.NewText(fmt.Sprintf("GET /items/%d HTTP/1.1 200\n", i), map[string]string{"timestamp": "1"})
		require.NoError(tb, encoder.Encode(&e))
		if i%batch == 0 {
			require.NoError(tb, encoder.Flush())
		}
	}
	return file.Bytes()
}

func compressingFormats() (formats []component.Serializer) {
	for _, codec := range codecs {
		formats = append(formats, Compressed(codec, bodies{}), SequenceFile(codec, false))
	}
	return formats
}

func TestARecompressedFileIsAsSmallAsOneWithOneFlush(t *testing.T) {
	const lines = 20
	for _, s := range compressingFormats() {
		require.Len(t, recompress(t, s, encodeLines(t, s, lines, 1)), len(encodeLines(t, s, lines, lines)))
	}
}

func TestRecompressingFailsIfReadingDoes(t *testing.T) {
	broken := errors.New("broken")
	for i, s := range compressingFormats() {
		file := encodeLines(t, s, 2, 1)
		for size := range len(file) + 1 {
			partial := io.MultiReader(bytes.NewReader(file[:size]), iotest.ErrReader(broken))
			require.Error(t, s.(Recompressor).Recompress(io.Discard, partial), "format %d after %d bytes", i, size)
		}
	}
}

func FuzzRecompress(f *testing.F) {
	formats := compressingFormats()
	for i, s := range formats {
		f.Add(uint8(i), encodeLines(f, s, 2, 1))
	}
	f.Fuzz(func(_ *testing.T, format uint8, file []byte) {
		_ = formats[int(format)%len(formats)].(Recompressor).Recompress(io.Discard, bytes.NewReader(file))
	})
}

func TestALongBatchCanBeSplitAndIsNotHeldInMemory(t *testing.T) {
	snappy, err := FindCodec("snappy")
	require.NoError(t, err)
	write := func(s component.Serializer) []byte {
		var file bytes.Buffer
		encoder, err := s.NewEncoder(&file)
		require.NoError(t, err)
		for range 25 {
			require.NoError(t, encoder.Encode(&event.Event{Body: make([]byte, blockSize/10)}))
		}
		return file.Bytes()
	}
	require.Len(t, decompress(t, snappy, write(Compressed(snappy, bodies{}))), 2*blockSize)
	require.Len(t, readSequence(t, write(SequenceFile(snappy, true)), snappy, true), 20)
	plain := write(SequenceFile(nil, true))
	marker := plain[bytes.Index(plain, []byte("Text"))+10:][:16]
	require.Equal(t, 1+12, bytes.Count(plain, marker))
}

func TestTheClockIsTheKeyOfAnEventWithNoUsableTimestamp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, e := range []event.Event{{}, event.NewText("", map[string]string{"timestamp": "yesterday"})} {
			require.EqualValues(t, 946684800000, binary.BigEndian.Uint64(appendKey(nil, &e)))
		}
	})
}

func TestVIntsAreHadoops(t *testing.T) {
	for n, want := range map[int]string{0: "\x00", 127: "\x7f", 128: "\x8f\x80", 256: "\x8e\x01\x00", 1 << 24: "\x8c\x01\x00\x00\x00"} {
		require.Equal(t, want, string(appendVInt(nil, n)))
	}
}

type brokenWriter struct{ broken bool }

var errBroken = errors.New("broken")

func (w *brokenWriter) Write(p []byte) (int, error) {
	if w.broken {
		return 0, errBroken
	}
	return len(p), nil
}

func TestErrorsReachTheSink(t *testing.T) {
	for _, s := range []component.Serializer{Compressed(codecs[0], bodies{}), SequenceFile(nil, false), SequenceFile(codecs[0], false)} {
		var w brokenWriter
		encoder, err := s.NewEncoder(&w)
		require.NoError(t, err)
		require.NoError(t, encoder.Encode(&event.Event{Body: []byte("a")}))
		w.broken = true
		require.ErrorIs(t, encoder.Flush(), errBroken)
	}
	encoder, err := Compressed(codecs[0], bodies{}).NewEncoder(io.Discard)
	require.NoError(t, err)
	require.ErrorIs(t, encoder.Encode(&event.Event{Body: []byte("unfit")}), component.ErrUnfit)
}

func BenchmarkBatchOf1000(b *testing.B) {
	events := make([]event.Event, 1000)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range events {
		line := fmt.Sprintf("%d GET /items/%d 200 %s\n", random.Int64(), random.IntN(1e4), strings.Repeat("Mozilla/5.0 ", 10))
		events[i] = event.NewText(line, map[string]string{"timestamp": "1709622489123"})
	}
	formats := map[string]component.Serializer{"sequence": SequenceFile(nil, false), "sequence gzip": SequenceFile(codecs[0], false)}
	for _, codec := range codecs {
		formats[codec.name] = Compressed(codec, bodies{})
	}
	for name, s := range formats {
		b.Run(name, func(b *testing.B) {
			encoder, err := s.NewEncoder(io.Discard)
			require.NoError(b, err)
			b.ReportAllocs()
			for b.Loop() {
				for i := range events {
					err = errors.Join(err, encoder.Encode(&events[i]))
				}
				err = errors.Join(err, encoder.Flush())
			}
			require.NoError(b, err)
		})
	}
}
