package interceptor

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/javaregex"
	"example.com/millrace/event"
)

func TestRegexFilterKeepsOrDropsMatches(t *testing.T) {
	include := build(t, "regex_filter", props{"regex": `ERROR$`})
	exclude := build(t, "regex_filter", props{"regex": `ERROR$`, "excludeEvents": "true"})
	for body, matches := range map[string]bool{"an ERROR": true, "an ERROR\r": true, "\xffERROR": true, "ERROR?": false, "": false} {
		assert.Equal(t, matches, include.keeps(body), body)
		assert.Equal(t, !matches, exclude.keeps(body), body)
	}
	assert.True(t, build(t, "regex_filter", nil).keeps(""))
}

func TestSearchReplaceRewritesOnlyTheMatches(t *testing.T) {
	for name, tc := range map[string]struct{ pattern, replacement, charset, body, want string }{
		"groups":      {`(?<key>\w+)=(\d+)`, `$2x\$${key}`, "", "a=1 b=2", "1x$a 2x$b"},
		"whole body":  {`.+`, "", "", "gone", ""},
		"look-behind": {`(?<=pin=)\d+`, "*", "utf8", "id=1 pin=23", "id=1 pin=*"},
		"stray bytes": {`a`, "b", "", "\xffa\xc3", "\xffb\xc3"},
		"no match":    {`z`, "b", "GBK", "\xffa\xc3", "\xffa\xc3"},
		"Latin-1":     {`é`, "è", "ISO-8859-1", "caf\xe9", "caf\xe8"},
		"GBK":         {`中`, "文", "gbk", "a\xd6\xd0", "a\xce\xc4"},
	} {
		r := build(t, "search_replace", props{"searchPattern": tc.pattern, "replaceString": tc.replacement, "charset": tc.charset})
		assert.Equal(t, tc.want, string(r.pass(t, tc.body, nil).Body), name)
	}
}

func TestExtractorLeavesOutAGroupThatTookNoPart(t *testing.T) {
	r := build(t, "regex_extractor", props{
		"regex": `(?<n>\d)(x)?:(.)(surplus)?`, "serializers": "a b c",
		"serializers.a.name": "one", "serializers.b.name": "two", "serializers.c.name": "three",
		"serializers.b.type": "DEFAULT", "serializers.c.type": flumePackage + "RegexExtractorInterceptorPassThroughSerializer",
	})
	assert.Equal(t, headers{"one": "1", "three": "\uFFFD"}, r.pass(t, "1:\xff 2x:b", headers{"one": "old"}).Headers.Map())
	assert.Empty(t, r.pass(t, "no match", nil).Headers)
}

func TestExtractorPassesOnAnEventWithABadDate(t *testing.T) {
	r := build(t, "regex_extractor", props{
		"regex": `^\[(.*)\]`, "serializers": "s", "serializers.s.name": "timestamp",
		"serializers.s.type":    flumePackage + "RegexExtractorInterceptorMillisSerializer # dates",
		"serializers.s.pattern": "yyyy-MM-dd HH:mm", "serializers.s.timeZone": "Asia/Shanghai",
	})
	assert.Equal(t, headers{"timestamp": "1709593680000"}, r.pass(t, "[2024-03-05 07:08] up", nil).Headers.Map())
	assert.Empty(t, r.pass(t, "[yesterday] up", nil).Headers)
	assert.EqualValues(t, 1, r.count("TimestampParseFailCount"))
	assert.Contains(t, r.log.String(), "header=timestamp")
	assert.NotContains(t, r.log.String(), "yesterday")
}

func TestATimeoutIsNeverSilent(t *testing.T) {
	const runaway = `^(?=a)(a|aa)+$`
	text := strings.Repeat("a", 100) + "!"
	for typeName, p := range map[string]props{
		"regex_filter":    {"regex": runaway},
		"search_replace":  {"searchPattern": runaway},
		"remove_header":   {"matching": runaway},
		"regex_extractor": {"regex": runaway, "serializers": "s", "serializers.s.name": "h"},
	} {
		t.Run(typeName, func(t *testing.T) {
			t.Parallel()
			p["regexTimeout"] = "1"
			r := build(t, typeName, p)
			e := event.NewText(text, headers{text: ""})
			_, err := r.Intercept(&e)
			require.ErrorIs(t, err, javaregex.ErrTimeout)

			p["dropOnTimeout"] = "false"
			r = build(t, typeName, p)
			e = r.pass(t, text, headers{text: ""})
			assert.Equal(t, text, string(e.Body))
			assert.Equal(t, headers{text: "", "regexTimeout": "i1"}, e.Headers.Map())
			assert.EqualValues(t, 1, r.count("RegexTimeoutCount"))
			assert.NotContains(t, r.log.String(), text)

			p["dropOnTimeout"] = "true"
			r = build(t, typeName, p)
			keep, err := r.Intercept(&e)
			require.NoError(t, err)
			assert.False(t, keep)
			assert.Contains(t, r.log.String(), "dropped=true")
		})
	}
}

func TestASendersHeaderCannotPassForATimeout(t *testing.T) {
	r := build(t, "regex_filter", map[string]string{"regex": "drop", "excludeEvents": "true"})
	e := event.NewText("drop", headers{"regexTimeout": "i1"})
	keep, err := r.Intercept(&e)
	require.NoError(t, err)
	assert.False(t, keep)
}

func TestAnEventThatNeedsTooMuchMemoryIsDeadLettered(t *testing.T) {
	r := build(t, "search_replace", props{"searchPattern": `(?<!z)(a|b)*c`, "regexTimeout": "1h"})
	e := event.NewText(strings.Repeat("a", 1<<20)+"c", nil)
	_, err := r.Intercept(&e)
	require.ErrorIs(t, err, javaregex.ErrMemoryLimit)
}

func TestAnEventsHeadersShareOneTimeout(t *testing.T) {
	r := build(t, "remove_header", props{"matching": `(?=a)(a|aa)+b.`, "regexTimeout": "300ms"})
	var e event.Event
	for range 100_000 {
		e.Headers = append(e.Headers, event.Header{Key: strings.Repeat("a", 20) + "b"})
	}
	_, err := r.Intercept(&e)
	require.ErrorIs(t, err, javaregex.ErrTimeout)
}

func TestSearchReplaceDamagesNoBodyThatIsOutsideItsCharset(t *testing.T) {
	for charset, body := range map[string]string{"GBK": "a\xd6", "GB18030": "a\xd6", "UTF-16BE": "\x00a\xd8\x00"} {
		r := build(t, "search_replace", props{"searchPattern": "a", "replaceString": "b", "charset": charset})
		e := event.NewText(body, nil)
		_, err := r.Intercept(&e)
		assert.ErrorIs(t, err, errNotInCharset, charset)
	}
	r := build(t, "search_replace", props{"searchPattern": "a", "replaceString": "b", "charset": "UTF-16BE"})
	assert.Equal(t, "\x00b\xff\xfd", string(r.pass(t, "\x00a\xff\xfd", nil).Body), "a U+FFFD that was sent is kept")
}
