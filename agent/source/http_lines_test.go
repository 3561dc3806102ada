package source

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/compress"
)

const (
	asNDJSON = "Content-Type: application/x-ndjson"
	asGzip   = "Content-Encoding: gzip"
)

func gzipText(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // a buffer takes everything
	_ = w.Close()
	return packed.String()
}

func TestWhatOtherShippersSendIsSplitIntoEvents(t *testing.T) {
	const first, second = `{"date":1.50,"log":"a\n\"b\""}`, `{"body":"é","body":[{}]}`
	records, lines := []string{first, second}, []string{"[INFO] one", " é"}
	for name, tc := range map[string]struct {
		handler, body string
		headers, want []string
	}{
		"JSON lines by default":      {"json", first + "\n" + second + "\n", []string{asNDJSON}, records},
		"Flume's array as ever":      {"json", oneEvent, []string{asNDJSON}, []string{"hello"}},
		"Flume's array in gzip":      {"json", gzipText(oneEvent), []string{asGzip}, []string{"hello"}},
		"Flume's array in zstd":      {"json", string(compressed(t, compress.Zstandard, []byte(oneEvent))), []string{"Content-Encoding: zstd"}, []string{"hello"}},
		"Flume's array, mislabelled": {"json", oneEvent, []string{asGzip}, []string{"hello"}},
		"a charset as the encoding":  {"json", oneEvent, []string{"Content-Encoding: UTF-8"}, []string{"hello"}},
		"an array":                   {"json_lines", "[" + first + "," + second + "]", nil, records},
		"a stream":                   {"json_lines", first + second, nil, records},
		"saved on Windows":           {"json_lines", "\ufeff" + first + " \r\n\r\n" + second, nil, records},
		"indented":                   {"json_lines", "{\r\n  \"a\": \" x \",\n\t\"b\": 1\n}", nil, []string{`{"a": " x ","b": 1}`}},
		"lines":                      {"lines", "\ufeff[INFO] one\r\n\r\n é", nil, lines},
		"lines in two gzip members":  {"lines", gzipText("[INFO] one\n") + gzipText(" é\n"), []string{"Content-Encoding: GZIP"}, lines},
		"lines in Latin-1":           {"lines", "[INFO] one\n \xe9\n", []string{"Content-Type: text/plain; charset=ISO-8859-1"}, lines},
		"bytes that are not UTF-8":   {"lines", "\xe9\xff\n", nil, []string{"\xe9\xff"}},
		"a blob stays compressed":    {"blob", gzipText("a\nb"), []string{asGzip}, []string{gzipText("a\nb")}},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "http", props{"handler": tc.handler}, nil)
			status, says := r.ask(request("POST /", tc.body, tc.headers...))
			require.Equal(t, 200, status, says)
			assert.Equal(t, tc.want, r.bodies())
			r.stop()
			assert.Zero(t, r.source.(*httpSource).memory.inUse())
		})
	}
}

func TestARequestThatIsUnclearOrDamagedStoresNothing(t *testing.T) {
	packed := gzipText("one\ntwo\n")
	for name, tc := range map[string]struct {
		handler, body string
		headers       []string
		status        int
		says          string
	}{
		"undeclared JSON lines": {"json", `{"log":"a"}`, nil, 400, "json_lines"},
		"an array of records":   {"json", `[{"log":"a"}]`, nil, 400, "json_lines"},
		"plain text":            {"json", "one\n", []string{"Content-Type: text/plain"}, 400, "lines"},
		"a cut record":          {"json_lines", "{}\n{\"a\":", nil, 400, "record 2"},
		"a cut array":           {"json_lines", "[{}", nil, 400, "record 2"},
		"not an object":         {"json_lines", "{}\n[[1]]", nil, 400, "record 2"},
		"undeclared gzip":       {"lines", packed, nil, 400, asGzip},
		"cut gzip":              {"lines", packed[:len(packed)-4], []string{asGzip}, 400, "EOF"},
		"gzip that is not":      {"lines", "one\n", []string{asGzip}, 415, "not gzip"},
		"cut zstd":              {"lines", "\x28\xb5\x2f\xfd\x04", []string{"Content-Encoding: zstd"}, 400, "EOF"},
		"deflated JSON":         {"json", "\x78\x9c", []string{"Content-Encoding: deflate"}, 415, "deflate"},
		"an unknown charset":    {"lines", "one", []string{"Content-Type: text/plain; charset=klingon"}, 415, "klingon"},
		"large when unpacked":   {"lines", gzipText(strings.Repeat("x", 1001)), []string{asGzip}, 413, "1000 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, "http", props{"handler": tc.handler, "max-request-size": "1000"}, nil)
			status, says := r.ask(request("POST /", tc.body, tc.headers...))
			assert.Equal(t, tc.status, status)
			assert.Contains(t, says, tc.says)
			assert.Empty(t, r.events())
		})
	}
}

func TestEachLineHasItsOwnCopyOfTheQuery(t *testing.T) {
	r := start(t, "http", props{"handler": "lines"}, nil)
	require.Equal(t, 200, r.status(request("POST /?app=shop", "one\ntwo")))
	events := r.events()
	events[0].Headers[0].Value = "changed"
	assert.Equal(t, map[string]string{"app": "shop"}, events[1].Headers.Map())

	query := "/?long=" + strings.Repeat("x", 7000)
	assert.Equal(t, 413, r.status(request("POST "+query, strings.Repeat("a\n", 50_000))), "each copy counts")
}

func TestAnHTTPSourceCanDemandATokenOrPassword(t *testing.T) {
	r := start(t, "http", props{"auth.token": "t0ken", "auth.username": "ann", "auth.password": "pw"}, nil)
	for _, header := range []string{"Accept: */*", "Authorization: Bearer other", "Authorization: Basic YW5uOm5v"} {
		assert.Equal(t, 401, r.status(request("POST /", oneEvent, header)), header)
	}
	assert.Empty(t, r.events())
	for _, header := range []string{"Authorization: Bearer t0ken", "Authorization: Basic YW5uOnB3"} {
		assert.Equal(t, 200, r.status(request("POST /", oneEvent, header)), header)
	}
}

func FuzzSplitObjects(f *testing.F) {
	for _, seed := range []string{"{}\n{\"a\":\r[1, {}]}", `[{"a":"\n"},{}][]{}`, "[{},]", "]", "{\"\xff\":1,\n\"b\":2}", "1"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var records [][]byte
		collect := func(record []byte) error {
			require.True(t, json.Valid(record) && !bytes.ContainsAny(record, "\r\n"), "%q", record)
			records = append(records, bytes.Clone(record))
			return nil
		}
		if splitObjects(bytes.Clone(text), collect) != nil {
			return
		}
		first := records
		records = nil
		require.NoError(t, splitObjects(bytes.Join(first, []byte("\n")), collect))
		require.Equal(t, first, records)
	})
}
