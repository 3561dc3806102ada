package otlp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

type unlimited struct{}

func (unlimited) Take(int) error { return nil }

var errLimit = errors.New("over the limit")

type limited struct{ left int }

func (l *limited) Take(bytes int) error {
	l.left -= bytes
	if l.left < 0 {
		return errLimit
	}
	return nil
}

type headers = map[string]string

const sample = `{"resourceLogs":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"shop"}}]},
"scopeLogs":[{"scope":{"name":"cart","version":"1.2"},"logRecords":[{"timeUnixNano":"1700000000123456789",
"observedTimeUnixNano":1700000001000000001,"severityNumber":14,"severityText":"Warning","flags":1,
"traceId":"5B8EFFF798038103D269B633813FC60C","spanId":"eee19b7ec3c1b174","body":{"stringValue":"out of stock"},
"attributes":[{"key":"tenant","value":{"stringValue":"acme"}},{"key":"items","value":{"intValue":"3"}}]}]}]}]}`

func withRecord(members string) string {
	return `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{` + members + `}]}]}]}`
}

func eventOf(tb testing.TB, request string) event.Event {
	tb.Helper()
	events, err := DecodeJSON([]byte(request), unlimited{})
	require.NoError(tb, err)
	require.Len(tb, events, 1)
	return events[0]
}

// recordOf returns the members of the record that e becomes, as JSON.
func recordOf(t *testing.T, e event.Event) map[string]string {
	t.Helper()
	var request struct {
		ResourceLogs [1]struct {
			ScopeLogs [1]struct{ LogRecords [1]map[string]json.RawMessage }
		}
	}
	require.NoError(t, json.Unmarshal(new(Encoder).AppendJSON(nil, []event.Event{e}), &request))
	members := map[string]string{}
	for name, text := range request.ResourceLogs[0].ScopeLogs[0].LogRecords[0] {
		members[name] = string(text)
	}
	return members
}

func TestARecordBecomesPlainHeaders(t *testing.T) {
	e := eventOf(t, sample)
	assert.Equal(t, "out of stock", string(e.Body))
	assert.Equal(t, headers{
		"timestamp": "1700000000123", "level": "WARN", "trace_id": "5b8efff798038103d269b633813fc60c", "span_id": "eee19b7ec3c1b174",
		"tenant": "acme", "items": "3", "resource.service.name": "shop", "scope_name": "cart", "scope_version": "1.2",
		"otlp.time": "1700000000123456789", "otlp.observed_time": "1700000001000000001", "otlp.flags": "1",
		"otlp.severity_number": "14", "otlp.severity_text": "Warning", "otlp.types": `{"items":"int"}`,
	}, e.Headers.Map())
}

func TestARecordWithNoTimeGetsTheTimeOfArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, fmt.Sprint(time.Now().UnixMilli()), eventOf(t, withRecord("")).Headers.Map()["timestamp"])
	})
}

func TestAnAttributeCannotImpersonateAHeader(t *testing.T) {
	for _, name := range []string{
		"timestamp", "level", "trace_id", "traceparent", "resource.service.name", "otlp.body_type", "topic", "key", "flume.avro.schema.url",
	} {
		got := eventOf(t, withRecord(`"attributes":[{"key":"`+name+`","value":{"stringValue":"forged"}}]`)).Headers.Map()
		assert.NotEqual(t, "forged", got[name])
		assert.Equal(t, "forged", got["attributes."+name])
	}
}

func TestAChangedHeaderWins(t *testing.T) {
	for _, tc := range []struct{ header, value, member, want string }{
		{"timestamp", "5", "timeUnixNano", `"5000000"`},
		{"timestamp", "", "timeUnixNano", ""},
		{"level", "error", "severityNumber", "17"},
		{"level", "error", "severityText", `"error"`},
		{"level", "", "severityText", ""},
		{"span_id", "00000000000000ff", "spanId", `"00000000000000ff"`},
		{"items", "4", "attributes", `[{"key":"items","value":{"intValue":"4"}},{"key":"tenant","value":{"stringValue":"acme"}}]`},
		{"items", "***", "attributes", `[{"key":"items","value":{"stringValue":"***"}},{"key":"tenant","value":{"stringValue":"acme"}}]`},
		{"items", "", "attributes", `[{"key":"tenant","value":{"stringValue":"acme"}}]`},
	} {
		e := eventOf(t, sample)
		e.Headers.Delete(tc.header)
		if tc.value != "" {
			e.Headers.Set(tc.header, tc.value)
		}
		assert.Equal(t, tc.want, recordOf(t, e)[tc.member], "%s = %q", tc.header, tc.value)
	}
}

func TestAnyEventBecomesARecord(t *testing.T) {
	asJSON := headers{"otlp.body_type": "json"}
	tooDeep := strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1)
	for _, tc := range []struct {
		body         string
		headers      headers
		member, want string
	}{
		{"\xff", nil, "body", `{"bytesValue":"/w=="}`},
		{"", nil, "body", `{"stringValue":""}`},
		{`[1, 2.0]`, asJSON, "body", `{"arrayValue":{"values":[{"intValue":"1"},{"doubleValue":2.0}]}}`},
		{`[99999999999999999999]`, asJSON, "body", `{"arrayValue":{"values":[{"stringValue":"99999999999999999999"}]}}`},
		{`[1] masked`, asJSON, "body", `{"stringValue":"[1] masked"}`},
		{tooDeep, asJSON, "body", `{"stringValue":"` + tooDeep + `"}`},
		{"filled", headers{"otlp.body_type": "empty"}, "body", `{"stringValue":"filled"}`},
		{"", headers{"timestamp": "noon"}, "attributes", `[{"key":"timestamp","value":{"stringValue":"noon"}}]`},
		{"", headers{"trace_id": "abc"}, "attributes", `[{"key":"trace_id","value":{"stringValue":"abc"}}]`},
		{"", headers{"a\xff": "\xff"}, "attributes", `[{"key":"a` + "\ufffd" + `","value":{"bytesValue":"/w=="}}]`},
		{"", headers{"traceparent": "00-5b8efff798038103d269b633813fc60c-eee19b7ec3c1b174-01"}, "spanId", `"eee19b7ec3c1b174"`},
		{
			"", headers{"topic": "a", "attributes.topic": "b"}, "attributes",
			`[{"key":"attributes.topic","value":{"stringValue":"b"}},{"key":"topic","value":{"stringValue":"a"}}]`,
		},
	} {
		assert.Equal(t, tc.want, recordOf(t, event.NewText(tc.body, tc.headers))[tc.member])
	}
}

func TestDefaultsYieldToAnEventsOwnHeaders(t *testing.T) {
	encoder := Encoder{Defaults: event.Headers{{Key: "resource.service.name", Value: "default"}}}
	events, err := Decode(encoder.Append(nil, []event.Event{{}, eventOf(t, sample)}), unlimited{})
	require.NoError(t, err)
	assert.Equal(t, "default", events[0].Headers.Map()["resource.service.name"])
	assert.Equal(t, "shop", events[1].Headers.Map()["resource.service.name"])
}

func TestJSONIsReadAsSendersWriteIt(t *testing.T) {
	for members, want := range map[string]string{
		`"body":{"intValue":9007199254740993}`:                              "9007199254740993",
		`"body":{"intValue":"-9.007199254740993e15"}`:                       "-9007199254740993",
		`"body":{"intValue":5.0}`:                                           "5",
		`"body":{"doubleValue":"-Infinity"}`:                                "-Infinity",
		`"body":{"bytesValue":"_w"}`:                                        "\xff",
		`"body":{"stringValue":"cut \ud83d"}`:                               "cut \ufffd",
		`"body":{"stringValue":"a` + "\xff" + `"}`:                          "a\ufffd",
		`"body":{"string_value":"a"},"future":[{}],"attributes":null`:       "a",
		`"body":{"boolValue":true},"severityNumber":"SEVERITY_NUMBER_WARN"`: "true",
	} {
		assert.Equal(t, want, string(eventOf(t, "\ufeff"+withRecord(members)+"\r\n").Body))
	}
}

func TestInvalidJSONIsRefused(t *testing.T) {
	for request, cause := range map[string]string{
		withRecord(`"traceId":"W47/95gDgQPSabYzgT/GDA=="`):      "traceId",
		withRecord(`"timeUnixNano":"-1"`):                       "timeUnixNano",
		withRecord(`"body":{"intValue":1.5}`):                   "intValue",
		withRecord(`"body":{"intValue":"9223372036854775808"}`): "intValue",
		withRecord(`"body":"text"`):                             "object",
		sample + sample:                                         "after",
		sample[:len(sample)-1]:                                  "ends",
		withRecord(`"body":` + nestedValue(MaxDepth+1)):         "nested",
		withRecord(`"body":` + nestedValue(100_000)):            "nested",
	} {
		_, err := DecodeJSON([]byte(request), unlimited{})
		assert.ErrorContains(t, err, cause)
	}
}

func nestedValue(depth int) string {
	return strings.Repeat(`{"kvlistValue":{"values":[{"key":"k","value":`, depth) + "{}" + strings.Repeat("}]}}", depth)
}

func TestTheDeepestValueSurvives(t *testing.T) {
	attributes := `[{"key":"a","value":` + nestedValue(MaxDepth) + `}]`
	assert.Equal(t, attributes, recordOf(t, eventOf(t, withRecord(`"attributes":`+attributes)))["attributes"])
}

// inField nests content in fields, the outermost first.
func inField(content []byte, tags ...tag) []byte {
	if len(tags) == 0 {
		return content
	}
	var w writer
	w.bytes(tags[0], inField(content, tags[1:]...))
	return w.buf
}

func TestAResourceMayFollowItsRecords(t *testing.T) {
	resource := inField([]byte("a"), groupOwner, resourceAttributes, pairKey)
	events, err := Decode(inField(append(inField(nil, groupItems, groupItems), resource...), requestResourceLogs), unlimited{})
	require.NoError(t, err)
	assert.Contains(t, events[0].Headers.Map(), "resource.a")
}

func TestDecodingStaysNearItsMemoryLimit(t *testing.T) {
	const limit = 1 << 20
	many := func(content []byte, tags ...tag) []byte { return bytes.Repeat(inField(content, tags...), 500_000) }
	largeResource := inField(make([]byte, 100_000), groupOwner, resourceAttributes, pairValue, valueString)
	for name, group := range map[string][]byte{
		"records":                 inField(many(nil, groupItems), groupItems),
		"attributes":              inField(many(nil, recordAttributes), groupItems, groupItems),
		"schemas":                 many([]byte("a"), groupSchema),
		"scopes":                  inField(many([]byte("a"), groupOwner, scopeName), groupItems),
		"entities":                inField(many(nil, resourceEntities), groupOwner),
		"escapes":                 inField(make([]byte, limit/2), groupItems, groupItems, recordBody, valueArray, listItems, valueString),
		"a resource many records": append(largeResource, inField(bytes.Repeat(inField(nil, groupItems), 20), groupItems)...),
	} {
		request := inField(group, requestResourceLogs)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Decode(request, &limited{limit})
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, err, errLimit, name)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4*limit), name)
	}
}

func TestAStatusSurvivesGRPCHeaders(t *testing.T) {
	sent, header := Status{Unavailable, "100% füll\n", true, 1500 * time.Millisecond}, http.Header{}
	sent.SetGRPC(header, "")
	got, found := GRPCStatus(header)
	require.True(t, found)
	assert.Equal(t, sent, got)
}

// requireEncodable asserts that events make a request that is valid in both encodings.
func requireEncodable(t *testing.T, events []event.Event) {
	t.Helper()
	var encoder Encoder
	again, err := Decode(encoder.Append(nil, events), unlimited{})
	require.NoError(t, err)
	require.Len(t, again, len(events))
	text := encoder.AppendJSON(nil, events)
	require.True(t, json.Valid(text) && utf8.Valid(text), "%s", text)
	again, err = DecodeJSON(text, unlimited{})
	require.NoError(t, err)
	require.Len(t, again, len(events))
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(withRecord(`"body":` + nestedValue(2))))
	f.Add(new(Encoder).Append(nil, []event.Event{eventOf(f, sample), eventOf(f, withRecord(`"body":`+nestedValue(2)))}))
	f.Fuzz(func(t *testing.T, request []byte) {
		for _, decode := range []func([]byte, Meter) ([]event.Event, error){Decode, DecodeJSON} {
			if events, err := decode(bytes.Clone(request), &limited{1 << 20}); err == nil {
				requireEncodable(t, events)
			}
		}
	})
}

func FuzzEncode(f *testing.F) {
	f.Add(`{"a":[1,2.5,null,{"$bytes":"AQ=="}]}`, "otlp.types", `{"x":"json"}`, "json")
	f.Add("1", "otlp.resource_entities", `{"entityRefs":[{"idKeys":["a"]}]}`, "int")
	f.Fuzz(func(t *testing.T, text, name, value, bodyType string) {
		requireEncodable(t, []event.Event{event.NewText(text, headers{"x": text, "otlp.body_type": bodyType, name: value})})
	})
}

func FuzzResponse(f *testing.F) {
	f.Add(Status{Unavailable, "full", true, time.Second}.Protobuf())
	f.Add([]byte(`{"partialSuccess":{"rejectedLogRecords":"1","errorMessage":"old"}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, mediaType := range []string{ContentProtobuf, ContentJSON} {
			_, _, _ = ParseResponse(body, mediaType)
			status, _ := ParseStatus(body, mediaType)
			require.InDelta(t, maxRetryDelay/2, status.RetryDelay, float64(maxRetryDelay/2+3*time.Second))
		}
	})
}

func BenchmarkCodec(b *testing.B) {
	events := make([]event.Event, 1000)
	for i := range events {
		events[i] = eventOf(b, sample)
	}
	var encoder Encoder
	request, text := encoder.Append(nil, events), encoder.AppendJSON(nil, events)
	var buf []byte
	for name, run := range map[string]func(){
		"Decode":     func() { _, _ = Decode(request, unlimited{}) },
		"DecodeJSON": func() { _, _ = DecodeJSON(append(buf[:0], text...), unlimited{}) },
		"Append":     func() { buf = encoder.Append(buf[:0], events) },
		"AppendJSON": func() { buf = encoder.AppendJSON(buf[:0], events) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
