package jsonscan_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/jsonscan"
)

func FuzzPathsAgreeWithTheStandardLibrary(f *testing.F) {
	for _, text := range []string{
		``, `-`, `01`, `1.`, `1e`, `-0.5E+3`, `tru`, `"\u12"`, `"\u+123"`, "\"\t\"", `[1,]`, `[,1]`, `{"a":1,}`, `{"a" 1}`, `{} x`, "{}\x00", `"\`,
		` { "a" : [ 1 , { "b" : "x \ud83d\ude00\n" } ] , "\u0061" : { } , "c":null} `, "{\"a\":\"\xff\"}",
		strings.Repeat("[", 10_000) + strings.Repeat("]", 10_000), strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001),
	} {
		f.Add(text)
	}
	var paths jsonscan.Paths
	slot := paths.Add("a")
	paths.Add("a.1.b")
	f.Fuzz(func(t *testing.T, text string) {
		spans, err := paths.Find(nil, text)
		require.Equal(t, json.Valid([]byte(text)), err == nil)
		if err != nil {
			return
		}
		text = jsonscan.ValidUTF8(text)
		spans, _ = paths.Find(spans, text)
		var compact bytes.Buffer
		require.NoError(t, json.Compact(&compact, []byte(text)))
		require.Equal(t, compact.String(), string(jsonscan.AppendCompact(nil, text)))

		var want map[string]json.RawMessage
		if json.Unmarshal([]byte(text), &want) != nil || want == nil {
			return
		}
		require.Equal(t, string(want["a"]), spans[slot].In(text))
		got := map[string]json.RawMessage{}
		for name, value := range jsonscan.Members(spans[0].In(text)) {
			got[name] = []byte(value)
		}
		require.Equal(t, want, got)
	})
}
