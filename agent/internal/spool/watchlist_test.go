package spool

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAWatchListIsSyncedOnlyAfterAChange(t *testing.T) {
	for _, changed := range []bool{false, true} {
		l := newWatchList(filepath.Join(t.TempDir(), "watched"))
		l.add(&watchedFile{name: "a"})
		l.add(&watchedFile{name: "b"})
		require.NoError(t, l.sync())
		if changed {
			l.remove("a")
		}
		require.NoError(t, l.close()) // so that a sync of the file fails
		if changed {
			require.ErrorIs(t, l.sync(), os.ErrClosed)
		} else {
			require.NoError(t, l.sync())
		}
	}
}
