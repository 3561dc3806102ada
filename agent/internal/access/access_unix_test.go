//go:build unix

package access

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPermissionsAreThoseOfTheEffectiveUser(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("shut", 0o700))
	require.NoError(t, os.Mkdir("open", 0o700))
	require.NoError(t, os.WriteFile("open/secret", nil, 0o000))
	require.NoError(t, os.Symlink("nowhere", "link"))
	for path, mode := range map[string]os.FileMode{".": 0o755, "shut": 0o555, "open": 0o777} {
		require.NoError(t, os.Chmod(path, mode))
	}
	if os.Geteuid() == 0 { // whom no permission stops
		const nobody = 65534
		require.NoError(t, syscall.Seteuid(nobody))
		t.Cleanup(func() { require.NoError(t, syscall.Seteuid(0)) })
	}

	require.NoError(t, Dir("shut", Read))
	require.NoError(t, MakeDir("open/a/b"))
	require.EqualError(t, MakeDir("shut/a/b"), "cannot write to shut: permission denied")
	require.EqualError(t, ReplaceFile("open/secret"), "cannot read open/secret: permission denied")
	require.ErrorIs(t, MakeDir("link/a"), errBrokenLink)
}
