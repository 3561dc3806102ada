package plan

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
)

// stateDir returns the agent's own folder. Links are not followed, because
// deployments replace a file by pointing its link elsewhere.
func stateDir(opts Options) (string, error) {
	identity := []string{opts.Agent}
	for _, file := range opts.Files {
		path, err := filepath.Abs(file)
		if err != nil {
			return "", err
		}
		identity = append(identity, path)
	}
	return filepath.Abs(filepath.Join(opts.StateDir, escape(opts.Agent)+"-"+digest(strings.Join(identity, "\x00"))))
}

// escape makes one element of a path from any name, with %XX for odd bytes.
func escape(name string) string {
	const longest = 120
	reserved := !strings.Contains(name, "/") && !filepath.IsLocal(name) // as NUL is on Windows
	var b strings.Builder
	for _, c := range []byte(name) {
		plain := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_'
		if plain && !reserved {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	if b.Len() > longest {
		return b.String()[:longest] + "~" + digest(name)
	}
	return b.String()
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:6])
}
