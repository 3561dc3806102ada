package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestShellsAreToldWhatFollowsAFlag(t *testing.T) {
	inDirWith(t, map[string]string{"two.conf": "edge.channels = c\nedge.sinks = k\nhub.channels = c\nhub.sinks = k\n"})
	// The last line is cobra's directive: 0 offers files, 4 none, and 16 directories.
	for line, want := range map[string]string{
		"send --transport":     "avro\nthrift\n:4\n",
		"send --to":            ":4\n",
		"agent -f":             ":0\n",
		"agent --state-dir":    ":16\n",
		"agent -f two.conf -n": "edge\nhub\n:4\n",
		"check -f missing -n":  ":4\n",
	} {
		got := run(t, "", append(strings.Fields("__complete "+line), "")...)
		require.Equal(t, want, got.stdout, line)
	}
}
