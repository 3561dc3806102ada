package transform_test

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/transform"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

type (
	props   = config.Properties
	headers = map[string]string
)

type rig struct {
	component.Interceptor
	counters component.Counters
	warnings []config.Warning
}

func tryBuild(p props) (r *rig, err error) {
	r = &rig{Interceptor: transform.Type().New()}
	r.warnings, err = component.Build(r.Interceptor, p, component.Setup{Log: slog.New(slog.DiscardHandler), Counters: &r.counters})
	return r, err
}

func build(tb testing.TB, p props) *rig {
	tb.Helper()
	r, err := tryBuild(p)
	require.NoError(tb, err)
	require.Empty(tb, r.warnings)
	return r
}

func (r *rig) run(body string, h headers) (e event.Event, keep bool, err error) {
	e = event.NewText(body, h)
	keep, err = r.Intercept(&e)
	return e, keep, err
}

// pass returns what becomes of an event, which must be kept.
func (r *rig) pass(t *testing.T, body string, h headers) event.Event {
	t.Helper()
	e := event.NewText(body, h)
	original := e.Body
	keep, err := r.Intercept(&e)
	require.NoError(t, err, body)
	require.True(t, keep, body)
	require.Equal(t, body, string(original), "the old body must not be written to")
	return e
}

func (r *rig) body(t *testing.T, body string) string {
	t.Helper()
	return string(r.pass(t, body, nil).Body)
}

func (r *rig) failure(t *testing.T, body string) error {
	t.Helper()
	_, _, err := r.run(body, nil)
	require.Error(t, err, body[:min(len(body), 100)])
	return err
}

const accessLine = `203.0.113.9 - alice [14/Mar/2025:09:26:53 +0100] "GET /cart?id=7 HTTP/1.1" 503 1234 "-" "curl/8.5.0"`

func TestAnAccessLineIsFilteredChangedAndWrittenAsJSON(t *testing.T) {
	r := build(t, props{
		"parse": "combined", "keep": `fields.path != "/health"`, "fields.host": "headers.host", "remove": "user",
		"headers.class": `fields.status >= 500 ? "error" : "ok"`, "output": "json",
	})
	e := r.pass(t, accessLine, headers{"host": "web-01"})
	assert.Equal(t, headers{"host": "web-01", "class": "error"}, e.Headers.Map())
	assertText(t, `{"client":"203.0.113.9","time":"14/Mar/2025:09:26:53 +0100","method":"GET","path":"/cart?id=7",`+
		`"protocol":"HTTP/1.1","status":503,"bytes":1234,"referer":null,"agent":"curl/8.5.0","host":"web-01"}`, string(e.Body))

	_, keep, err := r.run(strings.Replace(accessLine, "/cart?id=7", "/health", 1), nil)
	require.NoError(t, err)
	assert.False(t, keep)
}

// assertText compares bytes, where JSONEq would overlook the order and the digits.
func assertText(t *testing.T, want, got string) {
	t.Helper()
	assert.Equal(t, want, got)
}

func TestWithoutOutputOrBodyTheBodyIsUntouched(t *testing.T) {
	const body = "\uFEFF { \"a\" : \"x\\n\" }\r\n"
	e := build(t, props{"parse": "json", "headers.a": "fields.a"}).pass(t, body, nil)
	assert.Equal(t, event.NewText(body, headers{"a": "x\n"}), e)
}

func TestEveryExpressionSeesTheEventAsItWasParsed(t *testing.T) {
	e := build(t, props{
		"parse": "json", "output": "json", "remove": "c", "fields.a": "fields.b", "fields.b": "fields.a", "fields.d": "[fields.c, headers.x]",
		"headers.x": "headers.y", "headers.y": "headers.x", "headers.z": "body",
	}).pass(t, `{"a":1,"b":2,"c":3}`, headers{"x": "X", "y": "Y"})
	assertText(t, `{"a":2,"b":1,"d":[3,"X"]}`, string(e.Body))
	assert.Equal(t, headers{"x": "Y", "y": "X", "z": `{"a":1,"b":2,"c":3}`}, e.Headers.Map())
}

func TestHeadersAreValidText(t *testing.T) {
	e := build(t, props{
		"parse": "json", "headers.null": "fields.missing", "headers.old": "null", "headers.bad": `fromBase64("/w==")`,
		"headers.number": "fields.n", "headers.object": "fields.o", "headers.time": `parseTime("2024-03-05T07:08:09.007Z", "rfc3339")`,
	}).pass(t, `{"n":12345678901234567890.10,"o":{ "b": 1, "a": 2 }}`, headers{"old": "kept"})
	assert.Equal(t, headers{
		"old": "kept", "bad": "\uFFFD", "number": "12345678901234567890.10", "object": `{"b":1,"a":2}`, "time": "1709622489007",
	}, e.Headers.Map())
}

func TestOnErrorDecidesAndAKeptEventIsUnchanged(t *testing.T) {
	for _, body := range []string{`{"n":`, `{"n":"secret"}`} {
		for action, want := range map[string]struct{ keep, fails bool }{
			"": {fails: true}, "dead_letter": {fails: true}, "keep": {keep: true}, "drop": {},
		} {
			r := build(t, props{"parse": "json", "headers.a": `"set"`, "fields.n": "int(fields.n)", "output": "json", "onError": action})
			e, keep, err := r.run(body, nil)
			assert.Equal(t, want.keep, keep)
			require.Equal(t, want.fails, err != nil)
			assert.NotContains(t, fmt.Sprint(err), "secret", "causes are logged")
			assert.Equal(t, event.NewText(body, nil), e)
			assert.EqualValues(t, 1, r.counters.Counter("TransformErrorCount").Load())
		}
	}
}

func TestAnAccessLineWithMoreBeforeTheUserIsAnError(t *testing.T) {
	r := build(t, props{"parse": "combined", "body": "fields.user"})
	for _, prefix := range []string{"shop.example:443 ", "198.51.100.1, ", "198.51.100.1, 198.51.100.2, "} {
		assert.ErrorContains(t, r.failure(t, prefix+accessLine), "combined")
	}
	assert.Equal(t, "- alice", r.body(t, strings.Replace(accessLine, "alice", "- alice", 1)))
	assert.Equal(t, "alice", r.body(t, strings.Replace(accessLine, "-", "ident", 1)))
}

func TestAFieldToRemoveIsNotLeftInANestedArray(t *testing.T) {
	r := build(t, props{"parse": "json", "remove": "users.password", "output": "json"})
	assert.ErrorContains(t, r.failure(t, `{"users":[[{"password":"x"}]]}`), "users")
	assertText(t, `{"users":[[1],{}]}`, r.body(t, `{"users":[[1],{"password":"x"}]}`))
}

func TestANullBodyIsAnError(t *testing.T) {
	r := build(t, props{"parse": "json", "body": "fields.message"})
	assert.Equal(t, "hi", r.body(t, `{"message":"hi"}`))
	assert.ErrorContains(t, r.failure(t, "{}"), "body: ")
}

func TestKeysThatWouldMisleadAreRefused(t *testing.T) {
	for _, tc := range []struct {
		key   string
		props props
	}{
		{"remove", props{"parse": "json", "remove": "password"}},
		{"fields.a", props{"parse": "json", "fields.a": "1"}},
		{"fields.a", props{"parse": "json", "fields.a": "1", "remove": "a", "output": "json"}},
		{"fields.a.b", props{"parse": "json", "fields.a": "1", "fields.a.b": "1", "output": "json"}},
		{"body", props{"body": "body", "output": "json"}},
		{"output", props{"output": "json"}},
		{"columns", props{"parse": "csv"}},
		{"columns", props{"parse": "csv", "columns": "a b a"}},
		{"columns", props{"parse": "json", "columns": "a"}},
		{"outputColumns", props{"parse": "json", "output": "json", "outputColumns": "a"}},
		{"delimiter", props{"parse": "csv", "columns": "a", "delimiter": `"`}},
		{"pattern", props{"parse": "regex"}},
		{"pattern", props{"parse": "regex", "pattern": "(a)"}},
		{"pattern", props{"pattern": "(?<a>a)"}},
		{"keep", props{"parse": "combined", "keep": "fields.stauts > 1"}},
		{"keep", props{"keep": "fields.a"}},
		{"remove", props{"parse": "combined", "remove": "username", "output": "json"}},
		{"outputColumns", props{"parse": "combined", "output": "csv", "outputColumns": "client url"}},
	} {
		_, err := tryBuild(tc.props)
		var wrong *config.ConfigError
		require.ErrorAs(t, err, &wrong, tc.props)
		assert.Equal(t, tc.key, wrong.Key, tc.props)
	}
}

func TestKeysThatAreProbablyMistakesGiveAWarning(t *testing.T) {
	for _, tc := range []struct {
		key   string
		props props
	}{
		{"parse", props{}},
		{"keep", props{"parse": "logfmt", "keep": "fields.status == 200"}},
		{"keep", props{"keep": "headers.n in [1, 2]"}},
		{"remove", props{"parse": "json", "remove": "password", "body": "toJSON(fields)"}},
		{"output", props{"parse": "json", "output": "csv"}},
		{"output", props{"fields.host": "headers.host", "output": "json"}},
	} {
		r, err := tryBuild(tc.props)
		require.NoError(t, err)
		require.Len(t, r.warnings, 1, tc.props)
		assert.Equal(t, tc.key, r.warnings[0].Key)
	}
}

func TestAHostileBodyFailsWithItsCause(t *testing.T) {
	array := func(element string, n int) string { return `{"a":[` + strings.Repeat(element+",", n) + `0]}` }
	long := `"` + strings.Repeat("x", 1<<20) + `"`
	for _, tc := range []struct{ parse, keep, body, cause string }{
		{"json", "true", strings.Repeat(" ", 4<<20) + "{}", "maxBodyBytes"},
		{"none", `body != ""`, strings.Repeat(" ", 4<<20+1), "maxBodyBytes"},
		{"json", "true", strings.Repeat(`{"a":`, 100_000), "nested"},
		{"json", "len(fields.a) > 0", `{"a":` + strings.Repeat("[", 200) + long + strings.Repeat("]", 200) + "}", "work or memory"},
		{"json", "len(fields.a) > 0", array("0", 400_000), "work or memory"},
		{"json", "all(fields.a, all(fields.a, # == 0))", array("0", 20_000), "work or memory|loops ran"},
		{"json", "len(map(fields.a, [upper(body)])) > 0", array("0", 20_000) + strings.Repeat(" ", 1<<20), "work or memory|loops ran"},
		{"json", "len(1..fields.n) > 0", `{"n":1000000000000}`, "memory"},
		{"json", `repeat("x", fields.n) != ""`, `{"n":1000000000000}`, "memory"},
		{"logfmt", "true", strings.Repeat("a=1 ", 100_000), "1000"},
	} {
		err := build(t, props{"parse": tc.parse, "keep": tc.keep}).failure(t, tc.body)
		assert.Regexp(t, tc.cause, err.Error(), tc.keep)
	}
}

func TestAnExpressionCannotDoubleAValueWithoutLimit(t *testing.T) {
	doubled := func(pair string) string {
		source := "let v0 = body; "
		for i := range 60 {
			source += fmt.Sprintf("let v%d = "+pair+"; ", i+1, i)
		}
		return source + "v60 == v60"
	}
	for _, source := range []string{
		doubled("[v%[2]d, v%[2]d]"), doubled("{a: v%[2]d, b: v%[2]d}"), doubled("map(1..2, v%[2]d)"),
		"max(reduce(1..60, [#acc, #acc], 0)) > 0",
		strings.Repeat("toJSON(", 60) + "body" + strings.Repeat(")", 60) + ` != ""`,
	} {
		assert.Regexp(t, "work or memory|loops ran", build(t, props{"keep": source}).failure(t, "x").Error(), source)
	}
}

func TestResultsShareNoMemoryWithTheOldBody(t *testing.T) {
	r := build(t, props{"parse": "json", "headers.a": "fields.a", "body": "fields.a"})
	old := []byte(`{"a":"text"}`)
	e := event.Event{Body: old}
	_, err := r.Intercept(&e)
	require.NoError(t, err)
	clear(old)
	r.pass(t, `{"a":"next"}`, nil)
	assert.Equal(t, event.NewText("text", headers{"a": "text"}), e)
}

func TestAnEmptyExpressionIsUnset(t *testing.T) {
	r := build(t, props{"parse": "json", "output": "json", "headers.a": "", "fields.a": "", "fields.b": "\t"})
	assert.Equal(t, event.NewText(`{"a":1}`, nil), r.pass(t, `{"a":1}`, nil))
}

func TestALoopOverAnOrdinaryArrayIsWithinTheLimits(t *testing.T) {
	r := build(t, props{"parse": "json", "body": "len(uniq(map(fields.a, fields.a[#index] + #index)))"})
	assert.Equal(t, "3000", r.body(t, `{"a":[`+strings.Repeat("100000,", 2999)+`100000]}`))
}

func TestABodyThatIsNotReadMayHaveAnySize(t *testing.T) {
	build(t, props{"headers.a": "headers.b", "maxBodyBytes": "1"}).pass(t, "large", nil)
}

func TestConcurrentEventsKeepTheirOwnResults(t *testing.T) {
	r := build(t, props{"parse": "json", "headers.n": "fields.n", "fields.m": "fields.n + 1", "output": "json"})
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			events := make([]event.Event, 2000)
			for n := range events {
				events[n], _, _ = r.run(fmt.Sprintf(`{"n":%d}`, n), nil)
				_ = append(events[n/2].Body, "must not reach the next body"...)
			}
			for n, e := range events {
				assert.Equal(t, event.NewText(fmt.Sprintf(`{"n":%d,"m":%d}`, n, n+1), headers{"n": fmt.Sprint(n)}), e)
			}
		})
	}
	all.Wait()
}
