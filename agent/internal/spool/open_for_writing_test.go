package spool

import (
	"os"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// writeSlowly creates a file. Each call of write adds to it, and pauses until it
// has settled.
func (r *rig) writeSlowly(name string) (file *os.File, write func(text string)) {
	file, err := os.Create(r.path(name))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = file.Close() }) // the test may have
	return file, func(text string) {
		_, err := file.WriteString(text)
		require.NoError(r.t, err)
		if _, err := os.Stat(r.path(name)); err == nil {
			r.touch(name, time.Now())
		}
		time.Sleep(r.SettleTime)
	}
}

// hideWriters makes the system as silent as it is on NFS, or about another user's files.
func (r *rig) hideWriters() {
	if runtime.GOOS == "windows" {
		r.t.Skip("a file that has a writer cannot be finished there")
	}
	r.prepare = func(s *Spool) { s.writersOf = func(*os.File) writers { return unknownWriters } }
}

func skipUnlessWritersShow(t *testing.T) {
	t.Helper()
	file, err := os.CreateTemp(t.TempDir(), "")
	require.NoError(t, err)
	defer file.Close()
	if writersOf(file) != someWriter {
		t.Skip("this system does not say who has a file open")
	}
}

func TestAFileIsNotFinishedWhileItsWriterHasItOpen(t *testing.T) {
	skipUnlessWritersShow(t)
	for _, deleting := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.Delete = deleting
			file, write := r.writeSlowly("a")
			write("")
			r.expect(Backlog{Unsettled: 1})
			write("one\ntw")
			r.expect(Backlog{Unsettled: 1}, "one")
			time.Sleep(time.Hour)
			r.close()
			r.expect(Backlog{Unsettled: 1})
			write("o\nthree")
			r.expect(Backlog{Unsettled: 1}, "two")
			require.NoError(t, file.Close())
			r.expect(Backlog{}, "three")
			assert.NoFileExists(t, r.path("a"))
		})
	}
}

func TestABlobWaitsForItsWriter(t *testing.T) {
	skipUnlessWritersShow(t)
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Format = Blobs{MaxSize: 100}
		file, write := r.writeSlowly("a")
		write("first half, ")
		r.expect(Backlog{Unsettled: 1})
		write("second half")
		require.NoError(t, file.Close())
		r.expect(Backlog{}, "first half, second half")
	})
}

func TestAWriterThatOpensAFileInFlightIsAwaited(t *testing.T) {
	skipUnlessWritersShow(t)
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Delete, r.holdsAcks = true, true
		r.write("a", "1\n")
		r.expect(Backlog{}, "1")
		file, err := os.OpenFile(r.path("a"), os.O_WRONLY|os.O_APPEND, 0)
		require.NoError(t, err)
		defer file.Close()
		r.ack(nil, 0)
		assert.FileExists(t, r.path("a"))
	})
}
