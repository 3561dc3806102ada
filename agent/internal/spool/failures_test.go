package spool

import (
	"os"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
)

func (r *rig) losses() (losses []component.Loss) {
	for _, total := range r.Health.Losses() {
		losses = append(losses, total.Loss)
	}
	return losses
}

func (r *rig) conditions() (kinds []string) {
	for _, c := range r.Health.Conditions() {
		kinds = append(kinds, c.Kind)
	}
	return kinds
}

func skipWhereOpenFilesCannotBeDeleted(t *testing.T) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("a directory with an open file cannot be deleted")
	}
}

func TestAFileThatIsRemovedBeforeItsTurnIsALossUnlessItWasRenamed(t *testing.T) {
	r := newRig(t)
	r.write("a", "a\n")
	r.write("deleted", "12345\n")
	r.write("renamed", "b\n")
	r.onPut = func() error {
		r.onPut = nil
		require.NoError(t, os.Remove(r.path("deleted")))
		return os.Rename(r.path("renamed"), r.path("b"))
	}
	r.expect(Backlog{Unsettled: 2}, "a")
	r.expect(Backlog{}, "b")
	assert.Equal(t, []component.Loss{{Reason: lossDeleted, Bytes: 6}}, r.losses())
}

func TestAFileThatIsReplacedWhileItIsReadIsALoss(t *testing.T) {
	r := newRig(t)
	r.write("a", "1\n2\n3\n")
	r.stopAfter(1)
	r.expect(Backlog{}, "1")
	r.write("a", "new\n")
	r.expect(Backlog{}, "new")
	assert.Equal(t, []component.Loss{{Reason: lossReplaced, Bytes: 4}}, r.losses())
}

func TestADeletedSpoolDirectoryIsAConditionUntilItIsBack(t *testing.T) {
	skipWhereOpenFilesCannotBeDeleted(t)
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.expect(Backlog{})
		require.NoError(t, os.RemoveAll(r.Dir))
		_, err := r.spool.Drain(t.Context(), nil)
		require.ErrorIs(t, err, ErrCannotList)
		assert.Equal(t, []string{cannotList.Kind}, r.conditions())
		assert.NoDirExists(t, r.Dir, "its owner and mode are not ours to choose")

		r.write("a", "1\n2\n")
		r.stopAfter(1)
		r.expect(Backlog{}, "1")
		time.Sleep(time.Second)
		assert.Empty(t, r.conditions())
		r.kill()
		r.expect(Backlog{}, "2")
	})
}

func TestADeletedTrackerDirectoryIsMadeAgainWithItsMarkers(t *testing.T) {
	skipWhereOpenFilesCannotBeDeleted(t)
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Markers, r.holdsAcks = true, true
		r.write("a", "1\n")
		r.write("b", "2\n3\n")
		r.expect(Backlog{}, "1", "2", "3")
		r.ack(nil, 0)
		require.NoError(t, os.RemoveAll(r.path(DefaultTrackerDir)))
		r.ack(nil, 1)
		assert.Equal(t, []string{positionsNotSaved.Kind}, r.conditions())

		r.expect(Backlog{})
		time.Sleep(time.Second)
		assert.Empty(t, r.conditions())
		_, err := Open(r.Config, nil)
		require.ErrorContains(t, err, "already in use")
		r.kill()
		r.expect(Backlog{}, "3")
	})
}

func TestATrackerThatCannotBeWrittenStopsNoReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.hideWriters()
		drafts := []string{trackerName + ".tmp", watchListName + ".tmp"}
		for _, draft := range drafts {
			require.NoError(t, os.MkdirAll(r.path(draft), 0o700))
		}
		_, write := r.writeSlowly("a")
		write("1\n")
		r.expect(Backlog{}, "1")
		assert.FileExists(t, r.path("a.COMPLETED"))
		time.Sleep(time.Second)
		assert.Equal(t, []string{positionsNotSaved.Kind}, r.conditions())

		for _, draft := range drafts {
			require.NoError(t, os.Remove(r.path(draft)))
		}
		time.Sleep(2 * maintenanceInterval)
		assert.Empty(t, r.conditions())
		r.kill()
		write("2\n")
		r.expectSoon("2")
	})
}
