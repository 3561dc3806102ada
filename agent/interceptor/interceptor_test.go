package interceptor

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

type (
	props   = config.Properties
	headers = map[string]string
)

// A rig is an interceptor with its log and counters.
type rig struct {
	component.Interceptor
	log      bytes.Buffer
	counters component.Counters
	warnings []config.Warning
}

func tryBuild(tb testing.TB, typeName string, p props) (*rig, error) {
	tb.Helper()
	found, err := Types().Find("type", typeName)
	require.NoError(tb, err)
	r := &rig{Interceptor: found.New()}
	r.warnings, err = component.Build(r.Interceptor, p, component.Setup{
		Name: "i1", Log: slog.New(slog.NewTextHandler(&r.log, nil)), Counters: &r.counters,
	})
	return r, err
}

func build(tb testing.TB, typeName string, p props) *rig {
	tb.Helper()
	r, err := tryBuild(tb, typeName, p)
	require.NoError(tb, err)
	require.Empty(tb, r.warnings)
	return r
}

// pass returns what becomes of an event, which must be kept.
func (r *rig) pass(t *testing.T, body string, h headers) event.Event {
	t.Helper()
	e := event.NewText(body, h)
	original := e.Body
	keep, err := r.Intercept(&e)
	require.NoError(t, err)
	require.True(t, keep)
	require.Equal(t, body, string(original), "the old body must not be written to")
	return e
}

func (r *rig) keeps(body string) bool {
	keep, err := r.Intercept(&event.Event{Body: []byte(body)})
	return keep && err == nil
}

func (r *rig) count(name string) int64 { return r.counters.Counter(name).Load() }

func TestFlumesClassNamesAreKnown(t *testing.T) {
	for class, want := range map[string]string{
		"interceptor.Timestamp": "timestamp", "interceptor.Host": "host", "interceptor.Static": "static",
		"interceptor.RemoveHeader": "remove_header", "sink.solr.morphline.UUID": "uuid",
		"interceptor.SearchAndReplace": "search_replace", "interceptor.RegexFiltering": "regex_filter",
		"interceptor.RegexExtractor": "regex_extractor",
	} {
		found, err := Types().Find("type", "org.apache.flume."+class+"Interceptor$Builder")
		require.NoError(t, err)
		assert.Equal(t, want, found.Name)
	}
}

func TestBadSettingsNameTheirKey(t *testing.T) {
	extractor := func(key, value string) props {
		return props{
			"regex": "(a)", "serializers": "s", "serializers.s.name": "h",
			"serializers.s.type": "millis", "serializers.s.pattern": "yyyy", key: value,
		}
	}
	for _, tc := range []struct {
		typeName, key string
		props         props
	}{
		{"regex_filter", "regex", props{"regex": `\X`}},
		{"remove_header", "matching", props{"matching": "("}},
		{"remove_header", "fromListSeparator", props{"fromListSeparator": "["}},
		{"search_replace", "searchPattern", nil},
		{"search_replace", "replaceString", props{"searchPattern": "a", "replaceString": "$1"}},
		{"search_replace", "replaceString", props{"searchPattern": "a", "replaceString": "中", "charset": "ISO-8859-1"}},
		{"search_replace", "charset", props{"searchPattern": "a", "charset": "klingon"}},
		{"regex_extractor", "serializers.s.name", extractor("serializers.s.name", "")},
		{"regex_extractor", "serializers.s.type", extractor("serializers.s.type", "com.example.Mine")},
		{"regex_extractor", "serializers.s.pattern", extractor("serializers.s.pattern", "yyyy-MM-ddTHH")},
		{"json_header", "headers.h", props{"headers.h": "a..b"}},
		{"json_header", "timestampFormat", props{"timestampField": "t", "timestampFormat": "epoch"}},
		{"json_header", "timeZone", props{"timeZone": "Mars/Olympus"}},
	} {
		_, err := tryBuild(t, tc.typeName, tc.props)
		var wrong *config.ConfigError
		require.ErrorAs(t, err, &wrong, tc.key)
		assert.Equal(t, tc.key, wrong.Key)
	}
}

func TestSettingsWithNoEffectWarn(t *testing.T) {
	for _, tc := range []struct {
		typeName, key string
		props         props
	}{
		{"regex_filter", "excludeEvents", props{"excludeEvents": "true"}},
		{"remove_header", "withName", nil},
		{"json_header", "onInvalid", nil},
		{"regex_extractor", "serializers", props{"regex": "a", "serializers": "s", "serializers.s.name": "h"}},
		{"regex_extractor", "serializers.t.name", props{"regex": "(a)", "serializers": "s", "serializers.s.name": "h", "serializers.t.name": "i"}},
	} {
		r, err := tryBuild(t, tc.typeName, tc.props)
		require.NoError(t, err)
		require.Len(t, r.warnings, 1, tc.key)
		assert.Equal(t, tc.key, r.warnings[0].Key)
	}
}

func TestTimestampFollowsTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := build(t, "timestamp", nil)
		assert.Equal(t, headers{"timestamp": "946684800000"}, r.pass(t, "", headers{"timestamp": "1"}).Headers.Map())
		time.Sleep(time.Millisecond)
		assert.Equal(t, headers{"timestamp": "946684800001"}, r.pass(t, "", nil).Headers.Map())

		r = build(t, "timestamp", props{"headerName": "at", "preserveExisting": "true"})
		assert.Equal(t, headers{"at": "1"}, r.pass(t, "", headers{"at": "1"}).Headers.Map())
	})
}

func TestStaticKeepsAnExistingValueByDefault(t *testing.T) {
	r := build(t, "static", nil)
	assert.Equal(t, headers{"key": "value"}, r.pass(t, "", nil).Headers.Map())
	assert.Equal(t, headers{"key": "old"}, r.pass(t, "", headers{"key": "old"}).Headers.Map())
	r = build(t, "static", props{"key": "dc", "value": "New York", "preserveExisting": "false"})
	assert.Equal(t, headers{"dc": "New York"}, r.pass(t, "", headers{"dc": "old"}).Headers.Map())
}

func TestUUIDIsRandomAndPrefixed(t *testing.T) {
	r := build(t, "uuid", props{"prefix": "web-"})
	text, prefixed := strings.CutPrefix(r.pass(t, "", nil).Headers.Map()["id"], "web-")
	assert.True(t, prefixed)
	assert.EqualValues(t, 4, uuid.MustParse(text).Version())
	assert.NotEqual(t, "web-"+text, r.pass(t, "", nil).Headers.Map()["id"])
	assert.Equal(t, headers{"id": "old"}, r.pass(t, "", headers{"id": "old"}).Headers.Map())
}

func TestRemoveHeaderRemovesTheUnionOfItsKeys(t *testing.T) {
	all := headers{"a": "", "b": "", "c": "", "x1": "", "x1y": ""}
	r := build(t, "remove_header", props{"withName": "a", "fromList": "b , c", "matching": `x\d`})
	assert.Equal(t, headers{"x1y": ""}, r.pass(t, "", all).Headers.Map())
	r = build(t, "remove_header", props{"fromList": "a#b# x1y", "fromListSeparator": `\s*#\s*`})
	assert.Equal(t, headers{"c": "", "x1": ""}, r.pass(t, "", all).Headers.Map())
}

// steady returns a function that passes an event through r, with capacity for more
// headers as the agent gives it.
func steady(r *rig, body string) func() {
	e, capacity, text := new(event.Event), make(event.Headers, 0, 4), []byte(body)
	return func() {
		*e = event.Event{Headers: capacity, Body: text}
		_, _ = r.Intercept(e)
	}
}

func TestFixedHeadersCostNoAllocation(t *testing.T) {
	for _, typeName := range []string{"timestamp", "host", "static"} {
		r := build(t, typeName, nil)
		if h, ok := r.Interceptor.(*host); ok {
			h.resolver = &fakeResolver{}
		}
		synctest.Test(t, func(t *testing.T) {
			assert.Zero(t, testing.AllocsPerRun(100, steady(r, "")), typeName)
		})
	}
}

func BenchmarkIntercept(b *testing.B) {
	const body = `{"time":"2024-03-05 07:08:09","level":"INFO","user":{"id":4711,"card":"4111111111111111"},"msg":"signed in"}`
	for _, tc := range []struct {
		typeName string
		props    props
	}{
		{"timestamp", nil},
		{"host", nil},
		{"static", nil},
		{"uuid", nil},
		{"regex_filter", props{"regex": `"level":"(WARN|ERROR)`}},
		{"regex_filter", props{"regex": `"level":"(?!INFO)`}},
		{"search_replace", props{"searchPattern": `\d{12}(\d{4})`, "replaceString": "****$1"}},
		{"regex_extractor", props{"regex": `"level":"(\w+)`, "serializers": "s", "serializers.s.name": "level"}},
		{"json_header", props{"headers.user": "user.id", "timestampField": "time", "timestampFormat": "yyyy-MM-dd HH:mm:ss"}},
	} {
		b.Run(tc.typeName, func(b *testing.B) {
			r := build(b, tc.typeName, tc.props)
			if h, ok := r.Interceptor.(*host); ok {
				h.resolver = &fakeResolver{}
			}
			pass := steady(r, body)
			b.ReportAllocs()
			for b.Loop() {
				pass()
			}
		})
	}
}
