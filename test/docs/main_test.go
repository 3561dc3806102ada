package docs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/builtin"
	"example.com/millrace/agent/cli"
	"example.com/millrace/agent/test/internal/manual"
)

// TestMain makes this binary the millrace command when it is started under that name,
// which saves linking another.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "millrace" {
		cli.Main(builtin.Registry())
	}
	m.Run()
}

// millrace runs a command in this process, and returns its output and status.
func millrace(t *testing.T, args ...string) (output string, status int) {
	t.Helper()
	var stdout, stderr strings.Builder
	status = cli.Run(t.Context(), builtin.Registry(), args, strings.NewReader(""), &stdout, &stderr)
	return stdout.String() + stderr.String(), status
}

func examplesIn(t *testing.T, languages ...string) []manual.Example {
	t.Helper()
	examples := slices.DeleteFunc(manual.Examples(t), func(e manual.Example) bool { return !slices.Contains(languages, e.Language) })
	require.NotEmpty(t, examples)
	return examples
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}
