//go:build install

package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// tag is the version in the manual's examples.
const tag = "v0.1.0"

// taggedClone returns a clone of this checkout, whose only tag is [tag].
func taggedClone(t *testing.T) (dir string) {
	t.Helper()
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	dir = t.TempDir()
	run(t, dir, "git", "clone", "--quiet", "--no-tags", "file://"+checkout, ".")
	run(t, dir, "git", "tag", tag)
	return dir
}

func shell(t *testing.T, dir, script string) {
	t.Helper()
	run(t, dir, "sh", "-ec", script)
}

func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", command, out)
	return string(out)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

// find returns the first group of the pattern's first match.
func find(t *testing.T, text, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, match, "the docs have nothing like %s", pattern)
	return match[1]
}
