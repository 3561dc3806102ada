package loader_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/loader"
)

func TestASinkThatWritesToItsOwnInputIsAWarning(t *testing.T) {
	const (
		spool  = "R.type = spooldir; R.spoolDir = TMP/in; "
		tail   = "R.type = TAILDIR; R.positionFile = TMP/p; R.filegroups = g; R.filegroups.g = TMP/in/.*log; "
		roll   = "K.type = file_roll; K.sink.directory = TMP/"
		second = "; a.sources = r s; a.channels = c d; a.sinks = k j; a.channels.d.type = memory; a.sinks.j.channel = d; " +
			"a.sources.s.channels = d; a.sources.s.type = spooldir; a.sources.s.spoolDir = TMP/out; " +
			"a.sinks.j.type = file_roll; a.sinks.j.sink.directory = TMP/"
	)
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "in"), 0o700))
	require.NoError(t, os.Symlink("in", filepath.Join(dir, "link")))
	for lines, loops := range map[string]bool{
		spool + roll + "in/":                                       true,
		spool + roll + "link":                                      true,
		spool + roll + "in; R.spoolDir = TMP/link":                 true,
		spool + roll + "in/sub; R.recursiveDirectorySearch = true": true,
		spool + roll + "out" + second + "in":                       true,
		tail + roll + "in; K.sink.pathManager.extension = log":     true,

		spool + roll + "in/sub": false,
		spool + roll + "in/.sub; R.recursiveDirectorySearch = true": false,
		spool + roll + "in; R.includePattern = .*log":               false,
		spool + roll + "in; K.sink.pathManager.prefix = .":          false,
		spool + roll + "out" + second + "last":                      false,
		tail + roll + "in":                                          false,
	} {
		problems, err := problemsOf(t, strings.ReplaceAll(lines, "TMP", filepath.ToSlash(dir)))
		require.NoError(t, err, lines)
		warned := slices.ContainsFunc(problems, func(p loader.Problem) bool { return p.Key == "a.sinks.k.sink.directory" })
		assert.Equal(t, loops, warned, lines)
	}
}
