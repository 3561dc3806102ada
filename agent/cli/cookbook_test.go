package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheCookbookDoesWhatItShows(t *testing.T) {
	content, err := os.ReadFile("../../docs/agent/transform.md")
	require.NoError(t, err)
	intro, cookbook, _ := strings.Cut(strings.ReplaceAll(string(content), "\r\n", "\n"), "\n## Cookbook\n")
	cookbook, _, _ = strings.Cut(cookbook, "\n## ")
	whole := codeBlock(t, intro, "properties")

	inDirWith(t, map[string]string{"conf": whole})
	got := run(t, strings.Split(codeBlock(t, intro, "sh"), "'")[1], "test", "-f", "conf", "--json")
	require.JSONEq(t, `{"headers":{"class":"error"},"body":"{\"level\":\"warn\",\"status\":503}","channels":["c1"]}`, got.stdout)

	flow, _, _ := strings.Cut(whole, "a1.sources.r1.interceptors.t.")
	recipes := strings.Split(cookbook, "\n### ")[1:]
	require.NotEmpty(t, recipes)
	for _, recipe := range recipes {
		title, _, _ := strings.Cut(recipe, "\n")
		t.Run(title, func(t *testing.T) {
			inDirWith(t, map[string]string{"conf": flow + codeBlock(t, recipe, "properties"), "expected": codeBlock(t, recipe, "json")})
			args := []string{"test", "-f", "conf", "--expect", "expected"}
			args = append(args, strings.Fields(regexp.MustCompile("--header [^`]+").FindString(recipe))...)
			got := run(t, codeBlock(t, recipe, "text"), args...)
			require.Equal(t, exitOK, got.status, "%+v", got)
			require.Contains(t, run(t, "", "check", "-f", "conf").stdout, "0 errors, 0 warnings")
		})
	}
}

// codeBlock returns the first block of Markdown in a language.
func codeBlock(t *testing.T, markdown, language string) string {
	t.Helper()
	_, rest, found := strings.Cut(markdown, "```"+language+"\n")
	require.True(t, found, "no %s block", language)
	block, _, _ := strings.Cut(rest, "```")
	return block
}
