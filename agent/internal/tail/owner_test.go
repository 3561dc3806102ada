package tail

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/fdbudget"
	"example.com/millrace/internal/filesys/ownertest"
)

func TestRootDoesNotReplaceAnotherUsersPositions(t *testing.T) {
	path := filepath.Join(t.TempDir(), "positions.json")
	require.NoError(t, os.WriteFile(path, []byte("[]"), 0o600))
	ownertest.GiveAway(t, path)
	_, err := Open(Options{PositionFile: path, Descriptors: fdbudget.New(1)}, nil)
	require.ErrorContains(t, err, ownertest.Refusal)
	require.NoFileExists(t, path+lockSuffix)
}
