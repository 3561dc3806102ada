// Package manual reads the recipes in docs, so that tests run what users copy.
package manual

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Block returns the first block in a language under a heading of a page. It is for the
// packages directly below test.
func Block(t *testing.T, page, heading, language string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(text), "\n## "+heading+"\n")
	_, block, found := strings.Cut(section, "```"+language+"\n")
	require.True(t, found)
	block, _, _ = strings.Cut(block, "```")
	return block
}
