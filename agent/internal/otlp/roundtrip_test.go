package otlp

import (
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/millrace/event"
)

// An object is a message in OTLP's JSON, with no field at its default.
type object = map[string]any

var (
	// names are those that the mapping treats specially, and others.
	names = rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"timestamp", "level", "trace_id", "traceparent", "topic", "attributes.topic", "attributes.attributes.topic", "a", "attributes.a",
		"resource.a", "scope.a", "otlp.types", "otlp.time", "$bytes", "$$bytes", "$double", "scope_name",
	}))
	texts   = rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"1", "true", "null", "NaN", `{"a":1}`, "info", "WARN"}))
	doubles = rapid.OneOf(rapid.Float64().AsAny(), rapid.SampledFrom([]any{"NaN", "Infinity", "-Infinity", 1.0, 1e21, math.Copysign(0, -1)}))
)

func drawValue(t *rapid.T, depth int) object {
	switch rapid.IntRange(0, 7-2*min(depth/3, 1)).Draw(t, "type") {
	case 0:
		return object{"stringValue": texts.Draw(t, "string")}
	case 1:
		return object{"intValue": strconv.FormatInt(rapid.Int64().Draw(t, "int"), 10)}
	case 2:
		return object{"doubleValue": doubles.Draw(t, "double")}
	case 3:
		return object{"boolValue": rapid.Bool().Draw(t, "bool")}
	case 4:
		return object{"bytesValue": base64.StdEncoding.EncodeToString(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))}
	case 5:
		return object{}
	case 6:
		return object{"arrayValue": withoutDefaults(object{"values": drawList(t, 0, func(int) object { return drawValue(t, depth+1) })})}
	}
	return object{"kvlistValue": withoutDefaults(object{"values": drawPairs(t, depth+1)})}
}

func drawList(t *rapid.T, least int, draw func(i int) object) (list []object) {
	for i := range rapid.IntRange(least, 3).Draw(t, "length") {
		list = append(list, draw(i))
	}
	return list
}

func drawPairs(t *rapid.T, depth int) (pairs []object) {
	for _, key := range slices.Sorted(slices.Values(rapid.SliceOfNDistinct(names, 0, 4, rapid.ID).Draw(t, "keys"))) {
		pairs = append(pairs, object{"key": key, "value": drawValue(t, depth)})
	}
	return pairs
}

func withoutDefaults(o object) object {
	for name, value := range o {
		if text := fmt.Sprint(value); text == "" || text == "[]" || value == 0 || name != "severityText" && name != "eventName" && text == "0" {
			delete(o, name)
		}
	}
	return o
}

func drawRecord(t *rapid.T) object {
	count := rapid.IntRange(0, math.MaxInt32)
	record := withoutDefaults(object{
		"timeUnixNano":           strconv.FormatUint(rapid.Uint64().Draw(t, "time"), 10),
		"observedTimeUnixNano":   strconv.FormatUint(rapid.Uint64().Draw(t, "observed"), 10),
		"severityNumber":         rapid.IntRange(-1, 25).Draw(t, "severity"),
		"severityText":           texts.Draw(t, "text"),
		"attributes":             drawPairs(t, 0),
		"droppedAttributesCount": count.Draw(t, "dropped"),
		"flags":                  count.Draw(t, "flags"),
		"traceId":                rapid.StringMatching(`([0-9a-f]{31}f)?`).Draw(t, "trace"),
		"spanId":                 rapid.StringMatching(`([0-9a-f]{15}f)?`).Draw(t, "span"),
		"eventName":              texts.Draw(t, "event"),
	})
	if record["timeUnixNano"] == nil && record["observedTimeUnixNano"] == nil {
		record["observedTimeUnixNano"] = "1"
	}
	if body := drawValue(t, 0); len(body) > 0 {
		record["body"] = body
	}
	return record
}

// drawRequest gives neighbours different schemas, or they might be merged.
func drawRequest(t *rapid.T) object {
	dropped := rapid.IntRange(0, 2)
	return object{"resourceLogs": drawList(t, 1, func(i int) object {
		return object{
			"schemaUrl": fmt.Sprint("r", i),
			"resource": withoutDefaults(object{
				"attributes": drawPairs(t, 0), "droppedAttributesCount": dropped.Draw(t, "dropped"),
				"entityRefs": drawList(t, 0, func(int) object { return object{"type": "host", "idKeys": []string{"a", "b"}} }),
			}),
			"scopeLogs": drawList(t, 1, func(i int) object {
				return object{
					"schemaUrl": fmt.Sprint("s", i),
					"scope": withoutDefaults(object{
						"name": names.Draw(t, "name"), "version": names.Draw(t, "version"),
						"attributes": drawPairs(t, 0), "droppedAttributesCount": dropped.Draw(t, "dropped"),
					}),
					"logRecords": drawList(t, 1, func(int) object { return drawRecord(t) }),
				}
			}),
		}
	})}
}

// normalized sorts attributes, whose order has no meaning, and leaves out empty keys.
func normalized(t require.TestingT, text []byte) string {
	var visit func(name string, value any)
	visit = func(name string, value any) {
		switch value := value.(type) {
		case object:
			if value["key"] == "" {
				delete(value, "key")
			}
			for name, member := range value {
				visit(name, member)
			}
		case []any:
			for _, item := range value {
				visit("", item)
			}
			if name == "attributes" {
				slices.SortFunc(value, func(a, b any) int { return cmpText(a.(object)["key"], b.(object)["key"]) })
			}
		}
	}
	var request any
	require.NoError(t, json.Unmarshal(text, &request))
	visit("", request)
	sorted, err := json.MarshalIndent(request, "", " ")
	require.NoError(t, err)
	return string(sorted)
}

func cmpText(a, b any) int {
	return slices.Compare(fmt.Appendf(nil, "%q", a), fmt.Appendf(nil, "%q", b))
}

func TestARecordSurvivesBeingAnEvent(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
	var encoder Encoder
	rapid.Check(t, func(t *rapid.T) {
		sent, err := json.Marshal(drawRequest(t))
		require.NoError(t, err)
		events, err := DecodeJSON(slices.Clone(sent), unlimited{})
		require.NoError(t, err)
		events, err = Decode(encoder.Append(nil, events), unlimited{})
		require.NoError(t, err)
		for i, e := range events {
			events[i] = event.New(e.Body, e.Headers.Map()) // Flume does not keep the order of headers
		}
		require.Equal(t, normalized(t, sent), normalized(t, encoder.AppendJSON(nil, events)))
	})
}
