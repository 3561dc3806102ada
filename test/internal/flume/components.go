package flume

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/millrace/agent/test/internal/agentproc"
)

// Components are the contents of a configuration file, for layouts that a [Flow]
// cannot describe. The zero value is empty.
type Components struct {
	lines []string
	names map[string][]string // by kind
}

var escapeValue = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`).Replace

// Add declares a component of a kind such as "sinks". Later sets of keys override earlier ones.
func (c *Components) Add(kind, name string, keySets ...map[string]string) {
	if c.names == nil {
		c.names = map[string][]string{}
	}
	c.names[kind] = append(c.names[kind], name)
	keys := map[string]string{}
	for _, set := range keySets {
		maps.Copy(keys, set)
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		c.lines = append(c.lines, fmt.Sprintf("%s.%s.%s.%s = %s\n", agentproc.Name, kind, name, key, escapeValue(keys[key])))
	}
}

// Write writes the file flume.conf into dir, and returns its path.
func (c Components) Write(dir string) (string, error) {
	text := []byte(strings.Join(c.lines, ""))
	for kind, names := range c.names {
		text = fmt.Appendf(text, "%s.%s = %s\n", agentproc.Name, kind, strings.Join(names, " "))
	}
	path := filepath.Join(dir, "flume.conf")
	return path, os.WriteFile(path, text, 0o600)
}
