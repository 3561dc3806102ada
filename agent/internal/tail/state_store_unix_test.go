//go:build unix

package tail

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestItStartsAndReadsWithAFullDiskAndSavesOnceThereIsSpace(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", "one\n")
	r.read()
	r.stop()
	r.add("a.log", "two\n")

	var hasSpace atomic.Bool
	r.t = newFollower(r.opts, watcher{})
	r.t.store.replace = func(path string, data []byte) error {
		if !hasSpace.Load() {
			return syscall.ENOSPC
		}
		return replaceFile(path, data)
	}
	require.NoError(t, r.t.restore(nil))
	require.Equal(t, []string{"two"}, r.read())

	var saving sync.WaitGroup
	defer saving.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	saving.Go(func() { r.t.saveLoop(ctx) })
	r.await(func() bool { return slices.Contains(r.conditions(), "positions_not_saved") })
	hasSpace.Store(true)
	r.await(func() bool { return r.savedPosition() == 8 && len(r.conditions()) == 0 })
}
