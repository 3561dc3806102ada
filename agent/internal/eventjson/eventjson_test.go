package eventjson_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/event"
)

func TestWrittenForm(t *testing.T) {
	for want, e := range map[string]event.Event{
		`{"headers":{},"body":""}`:                                         {},
		`{"headers":{"a":"1","b":"é"},"body":"<\"x\">\\\n"}`:               event.NewText("<\"x\">\\\n", map[string]string{"a": "1", "b": "é"}),
		`{"headers":{},"body":"\u001b\u007f\u009b\u202e"}`:                 event.NewText("\x1b\x7f\u009b\u202e", nil),
		`{"headers":{},"body_base64":"/wA="}`:                              event.NewText("\xff\x00", nil),
		`{"headers":{"k":"�"},"headers_base64":{"aw==":"/w=="},"body":""}`: event.NewText("", map[string]string{"k": "\xff"}),
	} {
		require.Equal(t, want, string(eventjson.Append(nil, e)))
	}
}

func TestReadsWhatOtherProgramsWrite(t *testing.T) {
	want := event.NewText("/😀\b", map[string]string{"n": "12", "ok": "true"})
	for _, line := range []string{
		string(eventjson.Append(nil, want, event.Header{Key: "error", Value: "no \"room\""})),
		` { "body" : "\/\uD83D\ude00\b" , "headers" : { "n" : 12 , "ok" : true } } `,
		`{"Headers":{"n":"12","ok":"true"},"more":[{"body":"}"},1e3],"body_base64":null,"BODY":"/😀\u0008"}`,
	} {
		got, err := new(eventjson.Decoder).Decode([]byte(line))
		require.NoError(t, err, line)
		require.Equal(t, want, got, line)
	}
}

func TestErrorsNameTheFault(t *testing.T) {
	for line, want := range map[string]string{
		`plain text`:                     "want a JSON object at byte 1",
		`{"message":"x"}`:                `"body" or "body_base64"`,
		`{"body":"x","body_base64":""}`:  `want one field`,
		`{"body":"x`:                     "a closing quote",
		`{"body":"x",}`:                  "at byte 13",
		`{"body":"x"}{"body":"y"}`:       "want the end of the line at byte 13",
		`{"body":1}`:                     "want a string",
		`{"body":"\ud83d"}`:              "whole character",
		`{"body":"\q"}`:                  "valid escape",
		"{\"body\":\"\xe9\"}":            "want UTF-8 at byte 10",
		"{\"body\":\"\t\"}":              "control character",
		`{"body_base64":"!"}`:            "body_base64: illegal base64",
		`{"body":"","headers":{"k":[]}}`: "a header's value",
		`{"body":"","x":[}`:              "a JSON value",
	} {
		_, err := new(eventjson.Decoder).Decode([]byte(line))
		require.ErrorContains(t, err, want, line)
	}
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	e := event.NewText("a \"line\" é\x01", map[string]string{"host": "web-01"})
	var line []byte
	var d eventjson.Decoder
	require.Zero(t, testing.AllocsPerRun(10, func() {
		line = eventjson.Append(line[:0], e)
		if _, err := d.Decode(line); err != nil {
			t.Fatal(err)
		}
	}))
}

func FuzzRoundTrip(f *testing.F) {
	f.Add([]byte("a\n\"b\"\u2028😀\ufffd"), "key", "value")
	f.Add([]byte("\xff\x00"), "\xfe", "\x1b")
	var d eventjson.Decoder
	f.Fuzz(func(t *testing.T, body []byte, key, value string) {
		want := event.Event{Body: body, Headers: event.Headers{{Key: key, Value: value}, {Key: value, Value: key}}}
		line := eventjson.Append(nil, want)
		require.True(t, json.Valid(line) && utf8.Valid(line), "%q", line)
		require.False(t, strings.ContainsFunc(string(line), console.IsControl), "%q", line)

		got, err := d.Decode(line)
		require.NoError(t, err)
		require.Equal(t, want.Headers, got.Headers)
		require.Equal(t, string(body), string(got.Body))
	})
}

func FuzzDecodeAgreesWithEncodingJSON(f *testing.F) {
	f.Add([]byte(`{"headers":{"a":"\u00e9","n":-1.5},"x":[1,{}],"body":"\ud83d\ude00\n"}`))
	f.Add([]byte(`{"body_base64":"/wA=","headers_base64":{"aw==":""},"y":null}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		got, err := new(eventjson.Decoder).Decode(line)
		if err != nil {
			return
		}
		var want struct{ Body string }
		require.NoError(t, json.Unmarshal(line, &want))
		if want.Body != "" {
			require.Equal(t, want.Body, string(got.Body))
		}
	})
}

func TestANullHeaderIsLeftOut(t *testing.T) {
	for _, line := range []string{
		`{"headers":{"user":null,"k":"v"},"body":""}`,
		`{"headers_base64":{"aw==":"dg==","dXNlcg==": null },"body":""}`,
	} {
		e, err := new(eventjson.Decoder).Decode([]byte(line))
		require.NoError(t, err)
		require.Equal(t, event.Headers{{Key: "k", Value: "v"}}, e.Headers)
	}
}
