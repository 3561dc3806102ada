// Package manual reads the recipes in docs, so that tests run what users copy.
package manual

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Block returns the first block in a language under a heading of a page. It is for the
// packages directly below test.
func Block(t *testing.T, page, heading, language string) string {
	t.Helper()
	text, err := fs.ReadFile(Repository, "docs/"+page)
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(text), "\n## "+heading+"\n")
	examples := examplesOf(page, section)
	first := slices.IndexFunc(examples, func(e Example) bool { return e.Language == language })
	require.GreaterOrEqual(t, first, 0, "%s has no %s block after the heading %s", page, language, heading)
	return examples[first].Text
}
