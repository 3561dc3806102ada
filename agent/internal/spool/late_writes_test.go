package spool

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const watchListName = ".flumespool/.millrace-r1.watched.jsonl"

// expectSoon polls as a source does, for long enough that a change settles.
func (r *rig) expectSoon(want ...string) {
	r.t.Helper()
	var got []string
	for range 3 {
		bodies, _ := r.drain()
		got = append(got, bodies...)
		time.Sleep(r.SettleTime)
	}
	require.Equal(r.t, want, got)
}

// hidden returns the contents of the files that wait to be deleted.
func (r *rig) hidden() (contents []string) {
	synctest.Wait()
	paths, err := filepath.Glob(r.path(".millrace-r1.deleting/*"))
	require.NoError(r.t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(r.t, err)
		contents = append(contents, string(content))
	}
	return contents
}

func TestWhatAnUnseenWriterAddsIsReadAfterALongPauseAndAKill(t *testing.T) {
	for _, deleting := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.Delete, r.NameHeader = deleting, "name"
			r.hideWriters()
			_, write := r.writeSlowly("a")
			write("one\n")
			r.expect(Backlog{}, "one")
			require.NoFileExists(t, r.path("a"))
			r.kill()

			time.Sleep(time.Hour)
			r.expect(Backlog{})
			write("two\nthr")
			r.expectSoon("two")
			r.close()
			write("ee\nfour")
			r.expectSoon("three")
			time.Sleep(lastLineWait)
			r.expect(Backlog{}, "four")
			r.close()
			r.expectSoon()
			for _, e := range r.events {
				assert.Equal(t, map[string]string{"name": "a"}, e.Headers.Map())
			}
		})
	}
}

func TestTheLineInWhichAnUnseenWritersBufferEndsIsNotSplit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.hideWriters()
		_, write := r.writeSlowly("a")
		start := strings.Repeat("x", 4096-len("1\n"))
		write("1\n" + start)
		r.expectSoon("1")
		write("end\n")
		r.expectSoon(start + "end")
	})
}

func TestAnUnseenWriterIsNotForgottenAmongManyFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.hideWriters()
		_, write := r.writeSlowly("slow")
		write("1\n")
		r.expect(Backlog{}, "1")
		for i := range 300 {
			r.write(fmt.Sprint(i), "other")
		}
		r.drain()
		write("2\n")
		r.expectSoon("2")
	})
}

func TestAHiddenFileIsDeletedOnceItHasLongBeenUnchanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Delete, r.DeleteDelay = true, time.Hour
		r.hideWriters()
		r.write("old", "old")
		_, write := r.writeSlowly("a")
		write("1\n")
		r.expect(Backlog{}, "old", "1")
		assert.Equal(t, []string{"1\n"}, r.hidden())

		write("2\n")
		time.Sleep(2 * r.DeleteDelay)
		assert.Equal(t, []string{"1\n2\n"}, r.hidden(), "it has a line that is unread")
		r.expectSoon("2")
		time.Sleep(r.DeleteDelay)
		assert.Empty(t, r.hidden())
	})
}

func TestHiddenFilesAreDeletedEarlyWhenSpaceIsShort(t *testing.T) {
	old, older, recent := strings.Repeat("a", 100), strings.Repeat("b", 100), strings.Repeat("c", 100)
	for free, want := range map[int64][]string{5000: {older, old, recent}, 2500: {old, recent}, 500: {recent}} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.Delete = true
			r.prepare = func(s *Spool) {
				s.writersOf = func(*os.File) writers { return unknownWriters }
				s.freeSpace = func(string) (int64, error) { return free, nil }
			}
			for content, age := range map[string]time.Duration{older: 2 * time.Hour, old: time.Hour, recent: time.Minute} {
				r.write(content, content)
				r.touch(content, time.Now().Add(-age))
			}
			r.expect(Backlog{}, older, old, recent)
			time.Sleep(maintenanceInterval)
			assert.Equal(t, want, r.hidden())

			r.spool.mu.Lock()
			free = 0
			r.spool.mu.Unlock()
			time.Sleep(3 * maintenanceInterval)
			assert.Equal(t, []string{recent}, r.hidden(), "the disk is full")
			time.Sleep(recentTime)
			assert.Empty(t, r.hidden())
			require.Len(t, r.Health.Losses(), 1)
			assert.EqualValues(t, 3, r.Health.Losses()[0].Reports)
		})
	}
}

func TestASlowWriterLosesNothingOnAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Delete, r.DeleteDelay = true, recentTime
		r.prepare = func(s *Spool) {
			s.writersOf = func(*os.File) writers { return unknownWriters }
			s.freeSpace = func(string) (int64, error) { return 0, nil }
		}
		_, write := r.writeSlowly("a")
		write("1\n")
		r.expectSoon("1")
		time.Sleep(recentTime / 2)
		write("2\n")
		r.expectSoon("2")
		time.Sleep(recentTime)
		assert.Empty(t, r.hidden())
		assert.Empty(t, r.losses(), "deleteDelay has passed")
	})
}

func TestARecentFileThatCannotBeMovedIsNotDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Delete, r.Suffix = true, strings.Repeat("x", 300) // too long for a name
		r.hideWriters()
		r.write(".millrace-r1.deleting", "not a directory")
		_, write := r.writeSlowly("a")
		write("1\n")
		r.expectSoon("1")
		write("2\n")
		r.expectSoon("2")
		time.Sleep(recentTime)
		r.expectSoon()
		assert.NoFileExists(t, r.path("a"))
		assert.Len(t, r.losses(), 1)
	})
}

func TestHiddenFilesAreDeletedEvenIfTheirRecordIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Delete = true
		r.write(".millrace-r1.deleting/1", "finished long ago")
		r.expectSoon()
		assert.Empty(t, r.hidden())
	})
}

func TestAFileThatCannotBeHiddenIsRenamedAndDeletedLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Delete, r.DeleteDelay = true, time.Minute
		r.hideWriters()
		r.write(".millrace-r1.deleting", "not a directory")
		_, write := r.writeSlowly("a")
		write("1\n")
		r.expect(Backlog{}, "1")
		write("2\n")
		r.expectSoon("2")
		assert.FileExists(t, r.path("a.COMPLETED"))
		time.Sleep(r.DeleteDelay)
		assert.NoFileExists(t, r.path("a.COMPLETED"))
	})
}

func TestNothingIsDeletedThroughALinkOutOfTheSpool(t *testing.T) {
	r, outside := newRig(t), newRig(t)
	r.Delete = true
	r.hideWriters()
	outside.write("file", "1")
	require.NoError(t, os.Symlink(outside.Dir, r.path(".millrace-r1.deleting")))
	r.write(watchListName, fmt.Sprintf(`{"version":1,"size":1,"modified":%d,"path":".millrace-r1.deleting%%2Ffile","origin":"a","delete":true}`,
		outside.clock*1e9))
	r.expect(Backlog{})
	r.close()
	assert.FileExists(t, outside.path("file"))
}

func TestAWatchEndsWithItsFile(t *testing.T) {
	skipUnlessWritersShow(t)
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.hideWriters()
		r.write("a", "1\n")
		r.expect(Backlog{}, "1")
		require.NoError(t, os.Remove(r.path("a.COMPLETED")))
		r.expectSoon()
		r.kill()

		r.prepare = nil
		r.write("a", "another file\n")
		r.expectSoon("another file")
		r.kill()
		r.expectSoon()
	})
}

func TestTheWatchListOnDiskStaysShort(t *testing.T) {
	list := newWatchList(filepath.Join(t.TempDir(), "list"))
	list.add(&watchedFile{name: "kept", origin: "kept"})
	for range 3 * slackRecords {
		list.add(&watchedFile{name: "a", origin: "a"})
		list.remove("a")
	}
	require.NoError(t, list.close())
	content, err := os.ReadFile(list.path)
	require.NoError(t, err)
	assert.Less(t, strings.Count(string(content), "\n"), 2*slackRecords)
	assert.Len(t, parseWatchList(content), 1)
}

const watchListVersion1 = `{"version":1,"size":4,"modified":5,"place":{"format":"line","offset":4,"samples":[{"at":0,"size":0,"crc32":0},{"at":0,"size":0,"crc32":0}]},"path":"a%20b.COMPLETED","origin":"a%20b"}
{"version":1,"size":1,"path":"ended.COMPLETED","origin":"ended"}
{"version":1,"path":"ended.COMPLETED","ended":true}
{"version":1,"size":1,"path":"..%2Foutside","origin":"outside","delete":true}
{"version":1,"si`

func TestWatchListVersion1Opens(t *testing.T) {
	r := newRig(t)
	r.write("a b.COMPLETED", "1\n2\n3\n")
	r.write("ended.COMPLETED", "4\n")
	r.write(watchListName, watchListVersion1)
	r.expect(Backlog{}, "3")
}

func FuzzParseWatchList(f *testing.F) {
	f.Add([]byte(watchListVersion1))
	f.Fuzz(func(t *testing.T, content []byte) {
		for name, w := range parseWatchList(content) {
			require.True(t, filepath.IsLocal(name))
			require.True(t, w.checkpoint.isValid())
		}
	})
}
