package serializer

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

const (
	recordBuilder = "org.apache.flume.sink.hdfs.AvroEventSerializer$Builder"
	clickSchema   = `{"type":"record","name":"Click","doc":"http://a/*b","fields":[{"name":"page","type":"string"},` +
		`{"name":"count","type":"int"},{"name":"button","type":{"type":"enum","name":"Button","symbols":["LEFT","RIGHT"]}}]}`
	click = "\x04/a\x06\x02" // "/a", 3, RIGHT
)

func withLiteral(body, schema string) *event.Event {
	return new(event.NewText(body, map[string]string{headerSchemaLiteral: schema}))
}

func clickAt(location string) *event.Event {
	return new(event.NewText(click, map[string]string{headerSchemaURL: location}))
}

func fileURL(path string) string {
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/")
}

func requireClicks(t *testing.T, encoder component.Encoder, file *bytes.Buffer, want int) {
	t.Helper()
	require.NoError(t, encoder.Flush())
	decoder, err := ocf.NewDecoder(bytes.NewReader(file.Bytes()), ocf.WithDecoderSchemaCache(&avro.SchemaCache{}))
	require.NoError(t, err)
	require.JSONEq(t, clickSchema, string(decoder.Metadata()["avro.schema"]))
	for range want {
		var record map[string]any
		require.True(t, decoder.HasNext())
		require.NoError(t, decoder.Decode(&record))
		require.Equal(t, map[string]any{"page": "/a", "count": 3, "button": "RIGHT"}, record)
	}
	require.False(t, decoder.HasNext())
	require.NoError(t, decoder.Error())
}

func TestBodiesThatDoNotFitTheSchemaLeaveTheFileValid(t *testing.T) {
	var file bytes.Buffer
	encoder := encoderOf(t, recordBuilder, config.Properties{"compressionCodec": "snappy"}, &file)
	for written := range 2 {
		for cause, e := range map[string]*event.Event{
			"Avro schema":            withLiteral(click[:3], clickSchema),
			"does not match":         withLiteral(click+"x", clickSchema),
			"enum":                   withLiteral("\x04/a\x06\x04", clickSchema),
			"too large for an int":   withLiteral("\x04/a\xff\xff\xff\xff\xff\x01\x02", clickSchema),
			"body does not match":    withLiteral(click, `"long"`),
			"not JSON":               withLiteral(click, "{"),
			"is over 1048576 bytes":  withLiteral(click, clickSchema+strings.Repeat(" ", maxSchemaSize)),
			"schemaType = LITERAL":   new(event.NewText(click, map[string]string{"flume.avro.schema.hash": "00"})),
			"not in the serializer'": clickAt(""),
		} {
			err := encoder.Encode(e)
			require.ErrorIs(t, err, component.ErrUnfit)
			require.ErrorContains(t, err, cause)
		}
		require.NoError(t, encoder.Flush())
		require.Equal(t, written > 0, file.Len() > 0)
		require.NoError(t, encoder.Encode(withLiteral(click, clickSchema)))
	}
	requireClicks(t, encoder, &file, 2)
}

func TestAnotherSchemaNeedsANewFile(t *testing.T) {
	var file bytes.Buffer
	encoder := encoderOf(t, recordBuilder, nil, &file)
	require.NoError(t, encoder.Encode(withLiteral(click, clickSchema)))
	require.ErrorIs(t, encoder.Encode(withLiteral(click, strings.Replace(clickSchema, "page", "path", 1))), component.ErrNewFile)
	require.NoError(t, encoder.Encode(withLiteral(click, strings.ReplaceAll(clickSchema, ",", ",\n  "))), "only the layout differs")
	requireClicks(t, encoder, &file, 2)
}

func TestSchemaFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		clickSchema,
		"\uFEFF" + strings.ReplaceAll(clickSchema, ",", " ,\r\n") + "\r\n\r\n",
		"/* A \"licence\n */ // and a remark\r" + clickSchema,
	} {
		path := filepath.Join(t.TempDir(), "click.avsc")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		var file bytes.Buffer
		encoder := encoderOf(t, recordBuilder, config.Properties{keySchemaURL: fileURL(path)}, &file)
		require.NoError(t, encoder.Encode(new(event.NewText(click, nil))))
		require.NoError(t, encoder.Encode(clickAt(fileURL(path))))
		requireClicks(t, encoder, &file, 2)
	}
}

// schemaServer serves clickSchema at every path but those that name a mishap.
func schemaServer(t *testing.T) (base string, requests *atomic.Int32) {
	t.Helper()
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch r.URL.Path {
		case "/ok/missing":
			http.NotFound(w, r)
		case "/ok/busy":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/ok/away":
			http.Redirect(w, r, "/private", http.StatusFound)
		case "/ok/page":
			fmt.Fprint(w, "<html>")
		default:
			fmt.Fprint(w, clickSchema)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func TestAHeaderCannotMakeTheAgentReadAnyURL(t *testing.T) {
	base, requests := schemaServer(t)
	var file bytes.Buffer
	encoder := encoderOf(t, recordBuilder, config.Properties{keySchemaURL: base + "/standard", keyAllowedURLs: base + "/ok/ " + base + "/one"}, &file)
	for _, path := range []string{
		"/private", "/ok", "/ok/", "/okay", "/one/more", "/one.bak", "/ok/../private", "/ok/%2e%2e/private",
		"/ok/..;/private", `/ok/..\private`, "/ok//a", "/ok/a?b", "/ok/a#b", "/ok/.. /private", "/ok/\xff", "/ok/" + strings.Repeat("a", maxPathLength+1),
	} {
		require.ErrorIs(t, encoder.Encode(clickAt(base+path)), component.ErrUnfit, path)
	}
	both := withLiteral(click, clickSchema)
	both.Headers.Set(headerSchemaURL, base+"/private")
	require.NoError(t, encoder.Encode(both))
	require.Zero(t, requests.Load())

	require.ErrorContains(t, encoder.Encode(clickAt(base+"/ok/away")), keyAllowedURLs)
	require.EqualValues(t, 1, requests.Load())
	for _, path := range []string{"/standard", "/one", "/ok/v1/click.avsc"} {
		require.NoError(t, encoder.Encode(clickAt(base+path)))
	}
	requireClicks(t, encoder, &file, 4)
}

func TestOnlyAnEventsOwnMistakeMakesItUnfit(t *testing.T) {
	base, _ := schemaServer(t)
	directory := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(directory, "sub"), 0o700))
	for location, want := range map[string]error{
		base + "/ok/missing":             component.ErrUnfit,
		base + "/ok/page":                component.ErrUnfit,
		base + "/ok/busy":                component.ErrNotYet,
		fileURL(directory) + "/none":     component.ErrUnfit,
		fileURL(directory) + "/sub":      component.ErrUnfit,
		fileURL(directory) + "/sub/none": component.ErrUnfit,
	} {
		allowing := encoderOf(t, recordBuilder, config.Properties{keyAllowedURLs: base + "/ok/ " + fileURL(directory) + "/"}, io.Discard)
		require.ErrorIs(t, allowing.Encode(clickAt(location)), want, location)
		naming := encoderOf(t, recordBuilder, config.Properties{keySchemaURL: location}, io.Discard)
		require.ErrorIs(t, naming.Encode(new(event.NewText(click, nil))), component.ErrNotYet, location)
	}
}

func TestSchemaURLsAreCheckedAndKeepTheirSecrets(t *testing.T) {
	for _, location := range []string{"click.avsc", "ftp://me:hush@host/a", "http:///a?hush", "file://server/a", "hdfs://nn/a", "%"} {
		for _, key := range []string{keySchemaURL, keyAllowedURLs} {
			_, err := build(recordBuilder, config.Properties{key: location})
			require.ErrorContains(t, err, "serializer."+key)
			require.NotContains(t, err.Error(), "hush")
		}
	}
	base, _ := schemaServer(t)
	secret := strings.Replace(base, "//", "//me:hush@", 1) + "/ok/busy?token=hush"
	err := encoderOf(t, recordBuilder, config.Properties{keySchemaURL: secret}, io.Discard).Encode(&event.Event{})
	require.ErrorContains(t, err, "503")
	require.NotContains(t, err.Error(), "hush")
}

func TestASchemaInHDFSIsFollowedAsItChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		schema, reads := clickSchema, 0
		var fault error
		setup := &component.Setup{Log: slog.New(slog.DiscardHandler), OpenURL: func(_ context.Context, file *url.URL) (io.ReadCloser, error) {
			reads++
			require.Equal(t, "/click.avsc", file.Path)
			return io.NopCloser(strings.NewReader(schema)), fault
		}}
		setup.Health = component.NewHealth(setup.Log)
		s, err := component.Nested(setup, Types(), "serializer", recordBuilder, config.Properties{keySchemaURL: "hdfs://nn/click.avsc"})
		require.NoError(t, err)
		newFile := func() component.Encoder {
			encoder, err := s.NewEncoder(io.Discard)
			require.NoError(t, err)
			return encoder
		}
		old, number := new(event.NewText(click, nil)), new(event.NewText("\x02", nil))

		file := newFile()
		require.NoError(t, file.Encode(old))
		require.NoError(t, newFile().Encode(old))
		require.ErrorIs(t, file.Encode(number), component.ErrUnfit)
		require.Equal(t, 1, reads)

		fault = fs.ErrClosed
		time.Sleep(schemaLifetime)
		require.NoError(t, newFile().Encode(old), "the last schema serves during an outage")
		require.Equal(t, conditionStaleSchema, setup.Health.Conditions()[0].Kind)
		require.ErrorIs(t, file.Encode(number), component.ErrNotYet)

		schema, fault = `"long"`, nil
		require.ErrorIs(t, file.Encode(number), component.ErrNewFile)
		require.NoError(t, newFile().Encode(number))
		require.Empty(t, setup.Health.Conditions())
	})
}

func TestTheSchemaCacheIsBounded(t *testing.T) {
	var cache schemaCache
	for i := range 3 * maxCachedBytes >> 20 {
		cache.put(schemaSource{value: fmt.Sprint(i, strings.Repeat(" ", 1<<20))}, cachedSchema{})
		require.LessOrEqual(t, len(cache.entries), maxCachedBytes>>20)
	}
}

func FuzzAvroRecord(f *testing.F) {
	f.Add(clickSchema, []byte(click))
	f.Add(`/**/ ["null",{"type":"array","items":"null"}] //`, []byte("\x02\xfe\xff\x7f\x00"))
	f.Fuzz(func(t *testing.T, schema string, body []byte) {
		var file bytes.Buffer
		encoder := encoderOf(t, recordBuilder, nil, &file)
		err := encoder.Encode(withLiteral(string(body), schema))
		require.NoError(t, encoder.Flush())
		if err != nil {
			require.ErrorIs(t, err, component.ErrUnfit)
		}
		require.Equal(t, err == nil, file.Len() > 0)
	})
}
