package hdfs

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/testlog"
)

func fixture(tb testing.TB) string {
	tb.Helper()
	text, err := os.ReadFile("testdata/open-files-v1.jsonl")
	require.NoError(tb, err)
	return string(text)
}

func TestAJournalOfVersion1IsRead(t *testing.T) {
	want := []entry{{Root: "hdfs://lake", Path: "/logs/web.1798892671012.gz.tmp", Final: "/logs/web.1798892671012.gz", Offset: 310, Length: 95}}
	for name, tc := range map[string]struct {
		tail    string
		damaged bool
	}{
		"whole":     {"", false},
		"cut short": {`{"root":"hdfs://lake","pa`, false},
		"damaged":   {"\x00\x00\n", true},
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, journalName), []byte(fixture(t)+tc.tail), 0o600))
		var logged testlog.Buffer
		j, left, err := openJournal(dir, slog.New(slog.NewTextHandler(&logged, nil)))
		require.NoError(t, err, name)
		assert.Equal(t, want, left, name)
		assert.Equal(t, tc.damaged, logged.String() != "", name)
		files, err := j.close()
		require.NoError(t, err)
		assert.Equal(t, 1, files)
	}
}

func TestAJournalOfALaterVersionIsRefused(t *testing.T) {
	_, err := parseJournal(journalName, []byte(`{"version":2}`+"\n"), slog.Default())
	assert.ErrorIs(t, err, errNewerVersion)
}

func TestAJournalStaysSmallAndKeepsItsEntries(t *testing.T) {
	dir := t.TempDir()
	j, _, err := openJournal(dir, slog.Default())
	require.NoError(t, err)
	quiet, busy := entry{Path: "/q.tmp", Final: "/q"}, entry{Path: "/b.tmp", Final: "/b"}
	require.True(t, j.add(quiet))
	require.False(t, j.add(quiet))
	for range 3 * maxObsoleteLines {
		busy.Offset++
		j.update(busy)
	}
	_, err = j.close()
	require.NoError(t, err)
	info, err := os.Stat(j.path())
	require.NoError(t, err)
	assert.Less(t, info.Size(), int64(maxObsoleteLines*70))

	j, left, err := openJournal(dir, slog.Default())
	require.NoError(t, err)
	defer j.close() //nolint:errcheck // only the lock matters
	assert.ElementsMatch(t, []entry{quiet, busy}, left)
}

func TestADeletedStateDirectoryIsCreatedAgainWithTheOpenFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, nil)
		r.commit("one")
		require.NoError(t, os.RemoveAll(r.state))
		r.commit("two")
		assert.Empty(t, r.conditions())
		assert.True(t, filesys.IsLocked(filepath.Join(r.state, lockName)))
		r.crash()
		r.start(nil)
		assert.Equal(t, texts{"FlumeData.00001": "one\ntwo\n"}, r.files())
	})
}

// blockJournal makes the journal fail to be rewritten, as a full disk does.
func (r *harness) blockJournal() (unblock func()) {
	obstacle := filepath.Join(r.state, journalName+".new")
	require.NoError(r.t, os.Mkdir(obstacle, 0o700))
	return func() { require.NoError(r.t, os.Remove(obstacle)) }
}

func TestDeliveryContinuesWhileTheJournalCannotBeWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"rollCount": "1"})
		unblock := r.blockJournal()
		r.commit("one", "two")
		assert.Equal(t, texts{"FlumeData.00001": "one\n", "FlumeData.00002.tmp": "two\n"}, r.files())
		assert.Equal(t, texts{conditionJournal: "the list of open files cannot be saved"}, r.conditions())

		unblock()
		assert.Empty(t, r.conditions())
		r.crash()
		r.start(nil)
		assert.Equal(t, texts{"FlumeData.00001": "one\n", "FlumeData.00002": "two\n"}, r.files())
	})
}

func TestAJournalThatCannotBeReadAtTheStartIsReadLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"path": "%{b}"})
		r.commit("old:1")
		r.crash()
		require.NoError(t, os.Rename(r.state, r.state+".away"))
		require.NoError(t, os.WriteFile(r.state, nil, 0o600))
		r.start(texts{"path": "%{b}"})
		r.commit("new:2")
		assert.Contains(t, r.conditions(), conditionJournal)

		require.NoError(t, os.Remove(r.state))
		require.NoError(t, os.Rename(r.state+".away", r.state))
		assert.Empty(t, r.conditions())
		assert.Equal(t, texts{"old/FlumeData.00001": "1\n", "new/FlumeData.00001.tmp": "2\n"}, r.files())
	})
}

func TestAPathIsNotUsedAgainWhileTheDiskHasItsOldEntry(t *testing.T) {
	j, _, err := openJournal(t.TempDir(), slog.Default())
	require.NoError(t, err)
	defer j.close() //nolint:errcheck // only the lock matters
	e := entry{Path: "/a.tmp", Final: "/a", Length: 100}
	require.True(t, j.add(e))
	require.NoError(t, j.file.Close()) // so that the next line fails
	j.remove(e)
	assert.False(t, j.add(e))
	_, err = j.restore()
	require.NoError(t, err)
	assert.True(t, j.add(e))
}

// A syncSpy is a journal's file that knows whether a power cut could lose any of it.
type syncSpy struct {
	journalFile
	unsynced atomic.Bool
}

func (s *syncSpy) Write(p []byte) (int, error) {
	s.unsynced.Store(true)
	return s.journalFile.Write(p)
}

func (s *syncSpy) Sync() error {
	s.unsynced.Store(false)
	return s.journalFile.Sync()
}

// syncedAt returns a function that reports whether j was synced at the next call of a method.
func (r *harness) syncedAt(j *journal, method string) func() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	require.NoError(r.t, j.rewrite())
	spy := &syncSpy{journalFile: j.file}
	j.file = spy
	var synced atomic.Bool
	r.fs.set(method, func(context.Context, string) error {
		r.fs.set(method, nil)
		synced.Store(!spy.unsynced.Load())
		return nil
	})
	return synced.Load
}

func TestAWholeFilesLengthIsSyncedAlthoughAnotherUploadHasJustSynced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newWholeHarness(t, nil)
		j := r.writer.(*uploader).destination.(*store).journal
		synced := r.syncedAt(j, "write")
		r.fs.set("create", func(context.Context, string) error { return j.sync() }) // the file is listed, but not its length
		r.deferred("one")
		require.NoError(t, r.Sync(t.Context()))
		assert.True(t, synced())
	})
}

func TestARecompressedFilesEntryIsSyncedBeforeItIsWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, gzipKeys)
		r.commitOneByOne()
		synced := r.syncedAt(r.writer.(*appender).store.journal, "write")
		require.NoError(t, r.stop())
		assert.True(t, synced())
	})
}

func TestAnAdoptedFilesEntryIsSyncedBeforeItIsRepaired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		dead := f.start("dead")
		dead.commit("a:1")
		dead.crash()
		heir := f.start("heir")
		synced := heir.syncedAt(heir.writer.(*appender).store.journal, "recoverLease")
		f.leases.Clear()
		time.Sleep(2 * listInterval)
		assert.True(t, synced())
	})
}

func FuzzJournal(f *testing.F) {
	f.Add(fixture(f), int64(320))
	f.Fuzz(func(t *testing.T, text string, size int64) {
		entries, _ := parseJournal(journalName, []byte(text), slog.New(slog.DiscardHandler))
		for _, e := range entries {
			whole := e.validSize(max(size, 0))
			assert.True(t, 0 <= whole && whole <= max(size, 0))
		}
	})
}
