package loader_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// secretFile writes content to a file, and returns its path as a configuration has it.
func secretFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return filepath.ToSlash(path)
}

func TestASecretFileIsReadHoweverItWasSaved(t *testing.T) {
	for _, content := range []string{"p ${v}", "p ${v}\n", "\ufeffp ${v} \r\n\r\n", "\xff\xfep\x00 \x00$\x00{\x00v\x00}\x00\r\x00\n\x00"} {
		p, problems := load(t, base+probeKey+"text = <${file:"+secretFile(t, content)+"}>")
		require.Empty(t, problems)
		assert.Equal(t, "<p ${v}>", probed(p))
	}
}

func TestAChangedSecretFileRestartsItsComponentAtTheNextLoad(t *testing.T) {
	path := secretFile(t, "old")
	text := base + probeKey + "text = ${file:" + path + "}"
	before, _ := load(t, text)
	require.NoError(t, os.WriteFile(path, []byte("new"), 0o600))
	after, _ := load(t, text)
	assert.Equal(t, "new", probed(after))
	assert.NotEqual(t, before.Sources[0].Fingerprint, after.Sources[0].Fingerprint)
}

func TestASecretFileWithNoValueIsAnErrorUnlessThereIsAFallback(t *testing.T) {
	for path, fallsBack := range map[string]bool{
		"missing": true, secretFile(t, "\n"): true, ".": false, secretFile(t, strings.Repeat("x", 1<<20+1)): false,
	} {
		p, problems := load(t, base+probeKey+"text = ${file:"+path+"}")
		assert.Nil(t, p, path)
		assert.Contains(t, problems, "${file:"+path+"}")
		p, _ = load(t, base+probeKey+"text = ${file:"+path+":-other}")
		assert.Equal(t, fallsBack, p != nil, path)
	}
}

func TestNoMessageShowsASecretFile(t *testing.T) {
	reference := "${file:" + secretFile(t, "hunter2 swordfish\n") + "}"
	for _, key := range []string{"a.channels.c.capacity", "a.sinks.k.type", "a.sinks.k.channel", probeKey + "fault"} {
		_, problems := load(t, with(key+" = "+reference))
		assert.Contains(t, problems, strings.TrimSuffix(key, ".fault"))
		assert.NotRegexp(t, "hunter2|swordfish", problems)
	}
}
