//go:build interop

package interop_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/config"
)

// fragments are pieces of the .properties syntax. A raw NUL is not among them:
// unlike Java, config refuses it, as a sign of UTF-16.
var fragments = []string{
	"a", "b", "key", "a1.sources", "u", "0041", "é", "世", "🌊", "\u00a0", "\u2028", "\v",
	"=", ":", " = ", " ", "  ", "\t", "\f", "#", "!",
	"\n", "\n", "\n", "\r\n", "\r", "\\\n", "\\\r\n", "\\\r",
	`\`, `\\`, `\=`, `\:`, `\ `, `\#`, `\t`, `\n`, `\r`, `\f`, `\q`, `\u0000`, `\u0041`, `\u00E9`,
	`x\ud83c\udf0a`, // x keeps a backslash from splitting the pair, half of which config refuses
}

// Java makes an empty key of such a last line, unless it ends in CRLF. Config never does.
var loneBackslashAtEnd = regexp.MustCompile(`(^|[\r\n])[ \t\f]*\\[\r\n]?$`)

func TestPropertiesReadAsInJava(t *testing.T) {
	_, driver := startDriver(t, flume.Latest)
	path := filepath.Join(t.TempDir(), "generated.properties")
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var text strings.Builder
		for range random.IntN(30) {
			text.WriteString(fragments[random.IntN(len(fragments))])
		}
		if loneBackslashAtEnd.MatchString(text.String()) {
			text.WriteString("\n\n")
		}
		require.NoError(t, os.WriteFile(path, []byte(text.String()), 0o600))

		want, javaErr := driver.ReadProperties(t.Context(), path)
		got, err := config.Load(path)
		if javaErr != nil {
			require.ErrorContains(t, javaErr, "Malformed", "file %q", &text)
			require.Error(t, err, "file %q", &text)
			continue
		}
		require.NoError(t, err, "file %q", &text)
		require.Equal(t, want, map[string]string(got), "file %q", &text)
	}
}
