//go:build unix

package loader_test

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withScript is base with an external filter f that runs script.
func withScript(t *testing.T, script string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "filter.sh")
	require.NoError(t, os.WriteFile(path, []byte(script), 0o600))
	return base + "a.configfilters = f\na.configfilters.f.type = external\na.configfilters.f.command = sh " + path + "\n"
}

func TestACommandRunsOnceForEachKeyInUse(t *testing.T) {
	p, _ := load(t, withScript(t, `echo "$1" >> asked; printf '\351%s\r\nmore\n' "$1"`)+
		"a.configfilters.f.charset = ISO-8859-1\na.sinks.unlisted.x = ${f[no]}\n"+probeKey+"text = ${f[k]} ${f['k']}")
	assert.Equal(t, "ék ék", probed(p))
	asked, err := os.ReadFile("asked")
	require.NoError(t, err)
	assert.Equal(t, "k\n", string(asked))
}

func TestACommandThatFailsLeavesTheTextAndShowsNoOutput(t *testing.T) {
	p, problems := load(t, withScript(t, "echo hunter2; echo hunter2 >&2; exit 3")+probeKey+"text = ${f[k]}")
	assert.Equal(t, "${f[k]}", probed(p))
	assert.Contains(t, problems, "exit status 3")
	assert.NotContains(t, problems, "hunter2")
}

func TestAStuckCommandFailsTheLoadAndItsChildrenEnd(t *testing.T) {
	// The pipe reaches its end only when no process holds it open.
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer pipe.Close()

	p, problems := load(t, withScript(t, "trap '' TERM; sleep 900 3>"+path+" & wait")+
		"a.configfilters.f.timeout = 300ms\n"+probeKey+"text = ${f[k]}")
	assert.Nil(t, p)
	assert.Contains(t, problems, "did not finish within 300ms")
	require.NoError(t, syscall.SetNonblock(int(pipe.Fd()), false))
	_, err = io.ReadAll(pipe)
	require.NoError(t, err)
}
