package interceptor

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJSONFieldsBecomeHeaders(t *testing.T) {
	const body = "\uFEFF" + ` {"s": "first", "s" : "a\"\u00e9", "n": 12345678901234567890.0, "t": true, "nil": null, "e": "",
		"user": {"id": 7, "tags": ["x", {"k": "y"}]}, "log.level": "WARN", "\u006b": "escaped", "raw": "` + "\xff\"}\r\n"
	for path, want := range map[string]headers{
		"s": {"h": `a"é`}, "n": {"h": "12345678901234567890.0"}, "t": {"h": "true"}, "e": {"h": ""},
		"user.id # a comment": {"h": "7"}, "$.user.tags[1].k": {"h": "y"}, "user.tags.0": {"h": "x"},
		"user.tags": {"h": `["x", {"k": "y"}]`}, "log.level": {"h": "WARN"}, "k": {"h": "escaped"}, "raw": {"h": "\uFFFD"},
		"nil": {}, "missing": {}, "s.deeper": {}, "user.tags.2": {}, "id": {},
	} {
		r := build(t, "json_header", props{"headers.h": path, "onInvalid": "drop"})
		assert.Equal(t, want, r.pass(t, body, nil).Headers.Map(), path)
		assert.Empty(t, r.pass(t, "{}", nil).Headers, "nothing is left from the last event")
	}
}

func TestJSONFieldAndItsParentAreBothCopied(t *testing.T) {
	r := build(t, "json_header", props{"headers.a": "[0]", "headers.b": "0.x", "headers.c": "0.x", "preserveExisting": "true"})
	assert.Equal(t, headers{"a": `{"x":1}`, "b": "1", "c": "old"}, r.pass(t, `[{"x":1}]`, headers{"c": "old"}).Headers.Map())
}

func TestARepeatedNameHidesAllOfItsEarlierValue(t *testing.T) {
	r := build(t, "json_header", props{"headers.h": "user.role"})
	for body, want := range map[string]headers{
		`{"user": {"role": "admin"}, "user": {}}`:        {},
		`{"user": {"role": "admin"}, "user": null}`:      {},
		`{"user.role": "guest", "user": {"id": 1}}`:      {"h": "guest"},
		`{"user": {"role": 1}, "user": {"role": "new"}}`: {"h": "new"},
	} {
		assert.Equal(t, want, r.pass(t, body, nil).Headers.Map(), body)
	}
}

func TestASenderCannotFlagAValidBodyAsInvalid(t *testing.T) {
	r := build(t, "json_header", props{"onInvalid": "flag"})
	assert.Empty(t, r.pass(t, "{}", headers{"invalidJson": "true"}).Headers)
}

func TestJSONTimeBecomesMilliseconds(t *testing.T) {
	for _, tc := range []struct{ format, value, want string }{
		{"", `1709622489007`, "1709622489007"},
		{"millis", `"1709622489007"`, "1709622489007"},
		{"Seconds", `1709622489.007`, "1709622489007"},
		{"seconds", `1.709622489e9`, "1709622489000"},
		{"rfc3339", `"2024-03-05T07:08:09.007Z"`, "1709622489007"},
		{"rfc3339", `"2024-03-05 15:08:09.007"`, "1709622489007"},
		{"yyyy-MM-dd HH:mm:ss.SSS", `"2024-03-05 15:08:09.007"`, "1709622489007"},
		{"yyyyMMddHHmmssX", `"20240305080809+01"`, "1709622489000"},
		{"seconds", `1709622489007`, ""},
		{"millis", `1709622489`, ""},
		{"millis", `"NaN"`, ""},
		{"millis", `null`, ""},
		{"rfc3339", `"yesterday"`, ""},
	} {
		r := build(t, "json_header", props{"timestampField": "at.time", "timestampFormat": tc.format, "timeZone": "GMT+8"})
		got, set := r.pass(t, `{"at":{"time":`+tc.value+`}}`, nil).Headers.Get("timestamp")
		assert.Equal(t, tc.want, got, tc.value)
		assert.Equal(t, !set, r.count("TimestampParseFailCount") == 1, tc.value)
	}
}

var notJSON = []string{"", " ", "text", `{"a":1`, `{"a":1}x`, `{"a":1}{}`, `{"a":1,}`, `{"a":1]`, `{'a':1}`, `{"a"}`, `{1:2}`}

func TestABodyThatIsNotJSONIsKeptFlaggedOrDropped(t *testing.T) {
	keep := build(t, "json_header", props{"headers.h": "a"})
	flag := build(t, "json_header", props{"headers.h": "a", "onInvalid": "flag"})
	drop := build(t, "json_header", props{"onInvalid": "drop"})
	for _, body := range append(notJSON, strings.Repeat("[", 100_000)) {
		assert.Empty(t, keep.pass(t, body, nil).Headers, body)
		assert.Equal(t, headers{"invalidJson": "true"}, flag.pass(t, body, nil).Headers.Map(), body)
		assert.False(t, drop.keeps(body), body)
	}
	assert.EqualValues(t, len(notJSON)+1, drop.count("InvalidJsonCount"))
}

func FuzzJSONValidityAgreesWithTheStandardLibrary(f *testing.F) {
	for _, body := range append(notJSON, `{"a":{"b":[1,{"c":"\ud800"}]}}`, `7`) {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		r := build(t, "json_header", props{"headers.h": "a.b.1.c", "headers.i": "a", "onInvalid": "drop"})
		require.Equal(t, json.Valid([]byte(strings.TrimPrefix(body, "\uFEFF"))), r.keeps(body))
	})
}
