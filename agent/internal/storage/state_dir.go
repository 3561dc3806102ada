package storage

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
)

const (
	lockFile       = "lock"
	deadLetterFile = "dead-letter.jsonl"
	channelsDir    = "channels"
)

// StateDir returns the directory below root of the agent that has this name and these
// configuration files. Links are not followed, because deployments replace a file
// by pointing its link elsewhere.
func StateDir(root, agent string, files []string) (string, error) {
	identity := []string{agent}
	for _, file := range files {
		path, err := filepath.Abs(file)
		if err != nil {
			return "", err
		}
		identity = append(identity, path)
	}
	return filepath.Abs(filepath.Join(root, escape(agent)+"-"+digest(strings.Join(identity, "\x00"))))
}

// agentOf returns the escaped agent name from a path that [StateDir] returned.
func agentOf(dir string) string {
	name := filepath.Base(dir)
	return name[:max(0, strings.LastIndexByte(name, '-'))]
}

// ComponentDir returns the directory, below dir, of the component that the configuration
// names in a list such as "channels".
func ComponentDir(dir, list, name string) string { return filepath.Join(dir, list, escape(name)) }

// DeadLetters returns the path of the dead-letter file of the agent at dir.
func DeadLetters(dir string) string { return filepath.Join(dir, deadLetterFile) }

// escape makes one element of a path from any name, with %XX for special bytes.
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
