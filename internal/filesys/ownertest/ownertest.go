// Package ownertest sets up files as another user's run would have left them.
package ownertest

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// Refusal is part of the error for a path that GiveAway has changed.
const Refusal = "belongs to user 12345"

// GiveAway gives path to another user. It skips the test unless that runs as root.
func GiveAway(tb testing.TB, path string) {
	tb.Helper()
	if os.Geteuid() != 0 {
		tb.Skip("only root can give a file away")
	}
	require.NoError(tb, os.Chown(path, 12345, -1))
}
