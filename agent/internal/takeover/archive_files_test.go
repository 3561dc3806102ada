package takeover

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/storage"
)

func TestAListOfMovesFromVersion1IsRead(t *testing.T) {
	plan, err := loadMoves("testdata")
	require.NoError(t, err)
	require.Equal(t, moves{
		{moveCheckpoint, "/var/flume/checkpoint/checkpoint", "/var/flume/my data/flume-20270102T120000Z/checkpoint/checkpoint"},
		{moveLog, "/var/flume/my data/log-1", "/var/flume/my data/flume-20270102T120000Z/log-1"},
		{moveMeta, "/var/flume/my data/log-1.meta", "/var/flume/my data/flume-20270102T120000Z/log-1.meta"},
	}, plan)

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, storage.MovesFile), []byte("log \"cut"), 0o600))
	_, err = loadMoves(dir)
	require.ErrorContains(t, err, "damaged in line 1")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "moves.v2"), nil, 0o600))
	_, err = loadMoves(dir)
	require.ErrorContains(t, err, "format version 2")
}
