package loader_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

func TestTheLinesOfferedForAClassDoTheJobThatTheyName(t *testing.T) {
	for _, tc := range []struct {
		class, body string
		want        map[string]string // nil if the event is dropped
	}{
		{"com.example.TimestampInterceptor$Builder", `{"ts":1592123456789}`, map[string]string{"timestamp": "1592123456789"}},
		{"com.example.ETLInterceptor$Builder", `{"ts":`, nil},
		{"com.example.LogTypeInterceptor$Builder", `{"type":"start"}`, map[string]string{"topic": "start"}},
		{"com.example.ColumnInterceptor$Builder", `1,ann`, nil},
		{"com.example.MaskInterceptor$Builder", `{"phone":"555-0100"}`, map[string]string{}},
	} {
		problems, _ := problemsOf(t, probeKey+"type = "+tc.class)
		require.Len(t, problems, 1)
		assert.NotContains(t, problems[0].Message, "timestamp", "which would file old events under today")
		condition, lines, _ := strings.Cut(problems[0].Advice, "\n")
		assert.Contains(t, condition, "If it ")

		p, warnings := load(t, with(regexp.MustCompile(`(?m)^ +`).ReplaceAllString(lines, "")))
		require.Empty(t, warnings)
		e := event.NewText(tc.body, nil)
		keep, err := p.Sources[0].Interceptors[0].Component.Intercept(&e)
		require.NoError(t, err)
		if assert.Equal(t, tc.want != nil, keep) && keep {
			assert.Equal(t, tc.want, e.Headers.Map())
		}
	}
}

func TestNoBuiltInIsSuggestedBecauseAClassHasASimilarName(t *testing.T) {
	for lines, similar := range map[string]string{
		probeKey + "type = com.time.HostInterceptor$Builder": "host",
		"K.type = com.example.FileRollingSink":               "file_roll",
		"R.type = com.example.HttpPollingSource":             "http",
	} {
		problems, _ := problemsOf(t, lines)
		require.Len(t, problems, 1)
		assert.NotContains(t, problems[0].Message, similar)
		assert.Empty(t, problems[0].Advice)
	}
}

func TestAnUnknownInterceptorClassLeadsToTheCookbook(t *testing.T) {
	for _, class := range []string{"com.example.Enricher$Builder", "com.example.ETLInterceptor$Builder"} {
		problems, _ := problemsOf(t, probeKey+"type = "+class)
		require.Len(t, problems, 1)
		assert.Contains(t, problems[0].Message, "docs/agent/transform.md")
	}
	problems, _ := problemsOf(t, "K.type = com.example.Enricher")
	require.Len(t, problems, 1)
	assert.NotContains(t, problems[0].Message, "transform")
}
