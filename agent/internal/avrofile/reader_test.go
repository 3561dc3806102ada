package avrofile

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/dsnet/compress/bzip2"
	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"
	"github.com/hamba/avro/v2/pkg/crc64"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"
)

const marker = "0123456789abcdef"

func long(n int64) string        { return string(binary.AppendVarint(nil, n)) }
func counted(text string) string { return long(int64(len(text))) + text }

func header(schema, codec string) string {
	return magic + long(2) + counted("avro.schema") + counted(schema) + counted("avro.codec") + counted(codec) + long(0) + marker
}

func block(count int64, data string) string { return long(count) + counted(data) + marker }

func readAll(file string) (records []string, err error) {
	r, err := NewReader(strings.NewReader(file), 0)
	for err == nil {
		var record []byte
		if record, err = r.Next(); err == nil {
			records = append(records, string(record))
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return records, err
}

const everyType = `{"type":"record","name":"R","namespace":"n","doc":"all","fields":[
	{"name":"a","type":"boolean"},{"name":"b","type":"int"},{"name":"c","type":"float"},{"name":"d","type":{"type":"double"}},
	{"name":"e","type":"bytes"},{"name":"f","type":{"type":"enum","name":"o.E","symbols":["X","Y"]}},
	{"name":"g","type":{"type":"fixed","name":"F","size":2}},
	{"name":"h","type":{"type":"map","values":{"type":"array","items":"o.E"}}},{"name":"i","type":["null","R"]}]}`

func TestRecordsAndHashAgreeWithAnotherImplementation(t *testing.T) {
	schema := avro.MustParse(everyType)
	value := map[string]any{
		"a": true, "b": -300, "c": float32(1), "d": 2.0, "e": []byte("e"), "f": "Y", "g": [2]byte{1, 2},
		"h": map[string]any{"k": []string{"X", "Y"}}, "i": nil,
	}
	want, err := avro.Marshal(schema, value)
	require.NoError(t, err)
	hash, err := schema.FingerprintUsing(avro.CRC64AvroLE)
	require.NoError(t, err)

	for _, codec := range []ocf.CodecName{ocf.Null, ocf.Deflate, ocf.Snappy, ocf.ZStandard} {
		var file bytes.Buffer
		encoder, err := ocf.NewEncoderWithSchema(schema, &file, ocf.WithCodec(codec), ocf.WithBlockLength(2))
		require.NoError(t, err)
		for range 3 {
			require.NoError(t, encoder.Encode(value))
		}
		require.NoError(t, encoder.Close())
		got, err := readAll(file.String())
		require.NoError(t, err, codec)
		assert.Equal(t, slices.Repeat([]string{string(want)}, 3), got, codec)
	}
	parsed, err := ParseSchema([]byte(everyType))
	require.NoError(t, err)
	assert.Equal(t, hex.EncodeToString(hash), parsed.Hash)
}

func TestTheHashLeavesOutLogicalTypes(t *testing.T) {
	parsed, err := ParseSchema([]byte(`{"type": "int", "logicalType": "date"}`))
	require.NoError(t, err)
	want := crc64.SumWithByteOrder([]byte(`"int"`), crc64.LittleEndian)
	assert.Equal(t, hex.EncodeToString(want[:]), parsed.Hash)
	assert.NotContains(t, parsed.Text, " ")
}

func TestBzip2AndXZ(t *testing.T) {
	for codec, open := range map[string]func(io.Writer) (io.WriteCloser, error){
		"bzip2": func(w io.Writer) (io.WriteCloser, error) { return bzip2.NewWriter(w, nil) },
		"xz":    func(w io.Writer) (io.WriteCloser, error) { return xz.WriterConfig{DictCap: 4096}.NewWriter(w) },
	} {
		var data bytes.Buffer
		w, err := open(&data)
		require.NoError(t, err)
		_, err = w.Write([]byte("\x02\x04"))
		require.NoError(t, errors.Join(err, w.Close()))
		got, err := readAll(header(`"int"`, codec) + block(2, data.String()))
		require.NoError(t, err)
		assert.Equal(t, []string{"\x02", "\x04"}, got)
	}
}

// badFiles are keyed by what the error must say.
func badFiles() map[string]string {
	const huge = 1 << 60
	ints := header(`"int"`, "null")
	return map[string]string{
		"not an Avro container":  "PAR1",
		"header: invalid length": magic + long(huge) + long(huge),
		"unknown codec":          header(`"int"`, "lzo"),
		"not JSON":               header(`{`, ""),
		"unknown type":           header(`["R"]`, ""),
		"no valid size":          header(`{"type":"fixed","name":"F","size":-1}`, ""),
		"limit is 67108864":      ints + long(1) + long(huge),
		"truncated":              ints + long(1) + long(maxBlockSize),
		"count of -1":            ints + block(-1, ""),
		"wrong sync":             ints + long(1) + counted("\x02") + strings.ToUpper(marker),
		"malformed":              header(`"string"`, "") + block(1, long(huge)),
		"block at offset 56":     ints + block(1, "\x02\x02"),
		"union":                  header(`["null","int"]`, "") + block(1, long(2)),
		"too many":               header(`{"type":"array","items":"null"}`, "") + block(1, long(huge)),
		"zero-length":            header(`"null"`, "") + block(huge, ""),
		"nested":                 header(`{"type":"record","name":"R","fields":[{"name":"r","type":"R"}]}`, "") + block(1, strings.Repeat("x", 200)),
		"corrupt":                header(`"int"`, "snappy") + block(1, "\xff\xff\xff\x0fcrc."),
		"exceed":                 header(`"int"`, "zstandard") + block(1, "\x28\xb5\x2f\xfd\x80\x00\x00\x00\x00\x40\x01\x00\x00"),
	}
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	for want, file := range badFiles() {
		_, err := readAll(file)
		assert.ErrorContains(t, err, want)
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func TestDecompressionStopsAtTheLimit(t *testing.T) {
	_, err := readBounded(zeros{}, 1000)
	require.ErrorIs(t, err, errTooLarge)
}

func FuzzReader(f *testing.F) {
	for _, file := range badFiles() {
		f.Add(file)
	}
	f.Add(header(everyType, "") + block(1, "\x01\x02ffffdddddddd\x00\x00gg\x00\x00"))
	f.Fuzz(func(t *testing.T, file string) {
		all, _ := readAll(file)
		if len(all) == 0 {
			return
		}
		// Resuming at the last record's position must lead to that record.
		r, err := NewReader(strings.NewReader(file), 0)
		require.NoError(t, err)
		for range all {
			_, _ = r.Next()
		}
		offset, records := r.Position()
		r, err = NewReader(strings.NewReader(file), offset)
		require.NoError(t, err)
		var last []byte
		for range records {
			last, err = r.Next()
			require.NoError(t, err)
		}
		require.Equal(t, all[len(all)-1], string(last))
	})
}
