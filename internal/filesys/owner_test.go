package filesys_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/filesys/ownertest"
)

func TestOwnAndAbsentPathsPass(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, filesys.CheckOwner(dir, filepath.Join(dir, "absent")))
}

func TestAnotherUsersPathIsNamed(t *testing.T) {
	own, other := t.TempDir(), t.TempDir()
	ownertest.GiveAway(t, other)
	require.ErrorContains(t, filesys.CheckOwnerIfRoot(own, other), other+" "+ownertest.Refusal)
}
