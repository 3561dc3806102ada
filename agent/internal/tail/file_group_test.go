package tail

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWildcardsInTheDirectory(t *testing.T) {
	for dir, want := range map[string][]string{
		"*":         {"[x]", "a", "ab", "{a,b}"},
		"a*":        {"a", "ab"},
		"*/logs":    {"a/logs"},
		"**":        {".", "[x]", "a", "a/b/logs", "a/logs", "ab", "{a,b}"},
		"**/logs":   {"a/b/logs", "a/logs"},
		"[x]":       {"[x]"},
		"[*":        {"[x]"},
		"{a,b}":     {"{a,b}"},
		"absent/**": nil,
	} {
		t.Run(dir, func(t *testing.T) {
			r := newRig(t, narrow)
			r.opts.Groups[0] = r.group("g", "top/"+dir, narrow)
			for _, name := range []string{".", "a", "ab", "a/logs", "a/b/logs", "[x]", "{a,b}"} {
				r.write("top/"+name+"/x.log", name+"\n")
			}
			r.link("top/a/loop", "top")
			require.Equal(t, want, sorted(r.read()))
			r.stop()
			require.Empty(t, r.read(), "the positions belong to the group")
		})
	}
}

func TestADirectoryWithAStarInItsNameIsNoPattern(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no name has a star")
	}
	r := newRig(t, narrow)
	r.opts.Groups[0] = r.group("g", "a*", narrow)
	r.write("a*/x.log", "meant\n")
	r.write("ab/x.log", "not meant\n")
	require.Equal(t, []string{"meant"}, r.read())
}
