package parquetfile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

type keys = config.Properties

// build takes keys without "parquet.".
func build(own keys, codec Codec) (*Format, error) {
	props := keys{}
	for key, value := range own {
		props["parquet."+key] = value
	}
	var s Settings
	if _, err := config.Bind(props, s.Keys()); err != nil {
		return nil, err
	}
	return New(&s, codec, time.UTC)
}

// A testFile takes events, and reads them back from Parquet.
type testFile struct {
	component.Encoder
	t      testing.TB
	format *Format
	rows   bytes.Buffer
}

func newTestFile(tb testing.TB, own keys) *testFile {
	tb.Helper()
	f := &testFile{t: tb}
	var err error
	f.format, err = build(own, Snappy)
	require.NoError(tb, err)
	f.Encoder, err = f.format.NewEncoder(&f.rows)
	require.NoError(tb, err)
	return f
}

func (f *testFile) add(body string, headers map[string]string) error {
	e := event.NewText(body, headers)
	return f.Encode(&e)
}

func (f *testFile) convert() *parquet.File {
	var out bytes.Buffer
	require.NoError(f.t, f.format.Convert(f.t.Context(), &out, &f.rows))
	file, err := parquet.OpenFile(bytes.NewReader(out.Bytes()), int64(out.Len()))
	require.NoError(f.t, err)
	return file
}

// read returns each row's values, joined by bars.
func read(file *parquet.File) (rows []string) {
	reader, row := parquet.NewReader(file), make([]parquet.Row, 1)
	for n, _ := reader.ReadRows(row); n > 0; n, _ = reader.ReadRows(row) {
		var values []string
		for _, v := range row[0] {
			switch {
			case v.IsNull():
				values = append(values, "null")
			case v.Kind() == parquet.Double:
				values = append(values, fmt.Sprint(v.Double()))
			default:
				values = append(values, v.String())
			}
		}
		rows = append(rows, strings.Join(values, "|"))
	}
	return rows
}

func TestWithNoColumnsAFileHasTheWholeEvent(t *testing.T) {
	f := newTestFile(t, nil)
	require.NoError(t, f.add("one", map[string]string{"timestamp": "1700000000123"}))
	require.NoError(t, f.add("", nil))
	require.ErrorIs(t, f.add("\xff", nil), component.ErrUnfit)
	require.ErrorIs(t, f.add("", map[string]string{"a": "\xff"}), component.ErrUnfit)
	require.ErrorIs(t, f.add("", map[string]string{"timestamp": "soon"}), component.ErrUnfit)
	file := f.convert()
	require.Equal(t, [][]string{{"timestamp"}, {"headers", "key_value", "key"}, {"headers", "key_value", "value"}, {"body"}}, file.Schema().Columns())
	require.Equal(t, []string{"1700000000123000|timestamp|1700000000123|one", "null|null|null|"}, read(file))
}

func TestAValueIsStoredExactlyOrRefused(t *testing.T) {
	const refused = "refused"
	for columnType, values := range map[string]map[string]string{
		"string":  {`"a\n\u00e9\ud83d\ude00"`: "a\né😀", `""`: "", `null`: "null", `1`: refused, `{}`: refused, `"\ud83d"`: refused},
		"boolean": {`true`: "true", `false`: "false", `"true"`: refused, `1`: refused},
		"int":     {`-2147483648`: "-2147483648", `2147483648`: refused, `2.0`: "2", `2.5`: refused, `"2"`: refused},
		"long": {
			`9223372036854775807`: "9223372036854775807", `-9223372036854775808`: "-9223372036854775808",
			`9223372036854775808`: refused, `1e3`: "1000", `1e30`: refused, `1e-1`: refused, `0e999`: "0",
		},
		"double":        {`0.1`: "0.1", `1e999`: refused, `9007199254740993`: refused, `9007199254740992`: "9.007199254740992e+15"},
		"Decimal(4, 2)": {`9.9`: "990", `"-99.99"`: "-9999", `100`: refused, `0.001`: refused, `"x"`: refused},
		"json":          {`{"a": [1.10]}`: `{"a": [1.10]}`, `"a"`: `"a"`},
		"timestamp": {
			`1700000000123.5`: "1700000000123500", `"2023-11-14T23:13:20.000001+01:00"`: "1700000000000001",
			`"2023-11-14 22:13:20"`: "1700000000000000", `1700000000`: refused, `"today"`: refused, `true`: refused,
		},
	} {
		for value, want := range values {
			f := newTestFile(t, keys{"columns": "v:" + columnType, "headersColumn": "none"})
			err := f.add(`{"v":`+value+`}`, nil)
			if want == refused {
				require.ErrorIs(t, err, component.ErrUnfit, "%s as %s", value, columnType)
				require.Zero(t, f.rows.Len())
			} else {
				require.NoError(t, err, "%s as %s", value, columnType)
				require.Equal(t, []string{want + "|null"}, read(f.convert()), "%s as %s", value, columnType)
			}
		}
	}
}

func TestWhatNoColumnHoldsIsKept(t *testing.T) {
	for body, want := range map[string]string{
		`{"a":1,"u":{"id":2}}`:                   `1|2|null|null`,
		"\uFEFF { \"a\" : 1 }\r\n":               `1|null|null|null`,
		`{}`:                                     `null|null|null|null`,
		`{"z":1.10,"a":1,"u":{"id":2,"n":"x"}}`:  `1|2|null|{"z":1.10,"u":{"n":"x"}}`,
		`{"u.id":2,"A":[1, 2]}`:                  `null|2|null|{"A":[1, 2]}`,
		`{"a":1,"a":2}`:                          `2|null|null|{"a":1}`,
		`{"u":{}}`:                               `null|null|null|{"u":{}}`,
		`{"u":7}`:                                `null|null|null|{"u":7}`,
		`{"t":"1970-01-01T00:00:00.000001999Z"}`: `null|null|1|{"t":"1970-01-01T00:00:00.000001999Z"}`,
	} {
		f := newTestFile(t, keys{"columns": "a:int, id:long t:timestamp", "columns.id.from": "fields.u.id", "headersColumn": "none"})
		require.NoError(t, f.add(body, nil))
		require.Equal(t, []string{want}, read(f.convert()), body)
	}
}

func TestABodyThatIsNotAJSONObjectIsRefused(t *testing.T) {
	f := newTestFile(t, keys{"columns": "a:int"})
	for _, body := range []string{"", "text", "[1]", `{"a":1`, "{\"b\":\"\xff\"}"} {
		require.ErrorIs(t, f.add(body, nil), component.ErrUnfit, body)
	}
}

func TestColumnsComeFromHeadersAndFromTheBody(t *testing.T) {
	f := newTestFile(t, keys{
		"columns": "n:long day:timestamp at:timestamp raw:binary", "columns.n.from": "headers.x.n", "columns.raw.FROM": "body",
		"columns.day.from": "headers.day", "columns.day.format": "dd/MM/yyyy",
		"columns.at.from": "headers.at", "columns.at.format": "seconds", "headersColumn": "none",
	})
	require.NoError(t, f.add("\xff", map[string]string{"x.n": "7", "day": "02/01/1970", "at": "1700000000.123456"}))
	require.ErrorIs(t, f.add("", map[string]string{"x.n": ""}), component.ErrUnfit)
	require.Equal(t, []string{"7|86400000000|1700000000123456|\xff"}, read(f.convert()))
}

func TestMistakesNameTheirKey(t *testing.T) {
	for _, tc := range []struct {
		keys keys
		want string
	}{
		{keys{"columns": "a"}, "columns"},
		{keys{"columns": "a:text"}, "columns"},
		{keys{"columns": "a:decimal(19,2)"}, "columns"},
		{keys{"columns": "a:int A:int"}, "columns"},
		{keys{"columns": "extra:int"}, "columns"},
		{keys{"columns": "a:int", "columns.b.from": "body"}, "columns.b.from"},
		{keys{"columns": "a:int", "columns.a.from": "b"}, "columns.a.from"},
		{keys{"columns": "a:int", "columns.a.format": "millis"}, "columns.a.format"},
		{keys{"columns": "a:timestamp", "columns.a.format": "qq"}, "columns.a.format"},
	} {
		_, err := build(tc.keys, Snappy)
		var mistake *config.ConfigError
		require.ErrorAs(t, err, &mistake, tc.keys)
		require.Equal(t, "parquet."+tc.want, mistake.Key)
	}
}

// The strings differ, so each row group outgrows its dictionary.
func TestALargeFileHasRowGroupsAndATruePageIndex(t *testing.T) {
	f := newTestFile(t, keys{"headersColumn": "none"})
	body := func(i int) string { return fmt.Sprintf("%08d", i) + strings.Repeat("x", 4000) }
	const count = rowGroupSize / 4000 * 5 / 4
	for i := range count {
		require.NoError(t, f.add(body(i), nil))
	}
	file := f.convert()
	require.Len(t, file.RowGroups(), 2)
	rows := read(file)
	require.Equal(t, count, len(rows)) //nolint:testifylint // Len would print 40 MB
	for i, row := range rows {
		require.Equal(t, "null|"+body(i), row)
	}
	first := 0
	for g, group := range file.RowGroups() {
		bodies := 2*g + 1
		chunk := file.Metadata().RowGroups[g].Columns[1].MetaData
		require.Less(t, chunk.DataPageOffset-chunk.DictionaryPageOffset, int64(maxPageSize/4), "the compressed dictionary")
		for page, location := range file.OffsetIndexes()[bodies].PageLocations {
			require.Equal(t, body(first + int(location.FirstRowIndex))[:16], string(file.ColumnIndexes()[bodies].MinValues[page]))
		}
		first += int(group.NumRows())
	}
}

func TestConvertFailsForTruncatedRowsAndWhenCanceled(t *testing.T) {
	f := newTestFile(t, nil)
	require.NoError(t, f.add("one", nil))
	for _, size := range []int{1, rowLengthSize, f.rows.Len() - 1} {
		require.Error(t, f.format.Convert(t.Context(), io.Discard, bytes.NewReader(f.rows.Bytes()[:size])))
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, f.format.Convert(ctx, io.Discard, &f.rows), context.Canceled)
}

func FuzzParseScaled(f *testing.F) {
	for _, seed := range []string{"0", "-1.50", "92233720368547758.08", "-92233720368547758.08", "1e-2", "123E+4", "1e", "-"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseScaled(text, 2)
		if errors.Is(err, errNotNumber) {
			return
		}
		want, ok := new(big.Rat).SetString(text)
		require.True(t, ok)
		want.Mul(want, big.NewRat(100, 1))
		require.Equal(t, want.IsInt() && want.Num().IsInt64(), err == nil)
		if err == nil {
			require.Equal(t, want.Num().Int64(), got)
		}
	})
}

func FuzzExtraColumnIsJSON(f *testing.F) {
	f.Add(`{"a":"x","u":{"id":2,"n":[{}]},"u":{},"\u0061":null}`)
	format, err := build(keys{"columns": "a:string u.id:long", "headersColumn": "none"}, Snappy)
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, body string) {
		m, e := rowMaker{Format: format}, event.NewText(body, nil)
		if m.makeRow(&e) == nil && len(m.value) > 0 {
			require.True(t, json.Valid(m.value), "%s", m.value)
		}
	})
}

func BenchmarkTenColumns(b *testing.B) {
	f := newTestFile(b, keys{"columns": "time:timestamp level:string service:string trace:string user:long path:string status:int ms:double ok:boolean message:string"})
	var events []event.Event
	var size int64
	for i := range 100_000 {
		body := fmt.Sprintf(`{"time":"2026-03-01T09:59:%02d.%03dZ","level":"INFO","service":"shop","trace":"%032x","user":%d,"path":"/items/%d",`+
			`"status":200,"ms":%d.25,"ok":true,"message":"the request was served from the cache"}`, i%60, i%1000, i*2654435761, i, i%500, i%90)
		events, size = append(events, event.NewText(body, map[string]string{"offset": strconv.Itoa(i)})), size+int64(len(body))
	}
	b.SetBytes(size)
	for b.Loop() {
		for i := range events {
			if err := f.Encode(&events[i]); err != nil {
				b.Fatal(err)
			}
		}
		require.NoError(b, f.format.Convert(b.Context(), io.Discard, &f.rows))
	}
}

// A heapAtEOF is an empty reader that notes the live heap.
type heapAtEOF struct{ bytes uint64 }

func (h *heapAtEOF) Read([]byte) (int, error) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	h.bytes = stats.HeapAlloc
	return 0, io.EOF
}

func TestLongValuesAreNotKeptUntilTheFileEnds(t *testing.T) {
	const size, count = 128 << 10, 400
	for _, columnType := range []string{"string", "binary", "json"} {
		f := newTestFile(t, keys{"columns": "a:" + columnType})
		require.NoError(t, f.add(`{"a":"`+strings.Repeat("x", size)+`"}`, nil))
		rows := make([]io.Reader, count)
		for i := range rows {
			rows[i] = bytes.NewReader(f.rows.Bytes())
		}
		var heap heapAtEOF
		require.NoError(t, f.format.Convert(t.Context(), io.Discard, io.MultiReader(append(rows, &heap)...)))
		require.Positive(t, heap.bytes)
		require.Less(t, heap.bytes, uint64(size*count), columnType)
	}
}
