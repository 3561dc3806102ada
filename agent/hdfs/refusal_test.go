package hdfs

import (
	"context"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
)

func failWith(err error) fault { return func(context.Context, string) error { return err } }

// refusedOf writes and syncs a batch, and returns the bodies that the destination refused.
func (r *harness) refusedOf(texts ...string) (bodies []string, err error) {
	batch := component.NewBatch(lines(texts...), nil)
	err = r.Write(r.t.Context(), batch)
	if err == nil {
		err = r.Sync(r.t.Context())
	}
	for _, refusal := range batch.Outcome().Refusals {
		assert.True(r.t, refusal.ByDestination)
		assert.ErrorContains(r.t, refusal.Err, "/bad/")
		bodies = append(bodies, string(refusal.Event.Body))
	}
	return bodies, err
}

func TestAPathThatTheFileSystemRefusesBlocksNoOtherEvent(t *testing.T) {
	for name, spoil := range map[string]func(*harness) error{
		"a file in the way": func(r *harness) error { return os.WriteFile(r.dir+"/bad", nil, 0o600) },
		"a link to nothing": func(r *harness) error { return os.Symlink("nothing", r.dir+"/bad") },
		"a link to itself":  func(r *harness) error { return os.Symlink("bad", r.dir+"/bad") },
		"no permission":     func(r *harness) error { r.fs.set("create", inBadDir(failWith(syscall.EACCES))); return nil },
		"shorter names":     func(r *harness) error { r.fs.set("create", inBadDir(failWith(syscall.ENAMETOOLONG))); return nil },
		"the first write":   func(r *harness) error { r.fs.set("write", inBadDir(failWith(fs.ErrPermission))); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, texts{"path": "%{b}", "rollCount": "2"})
				if err := spoil(r); err != nil {
					t.Skip(err) // Windows reserves links
				}
				refused, err := r.refusedOf("a:1", "bad:2", "bad:3", "bad:4", "a:5")
				require.NoError(t, err)
				assert.ElementsMatch(t, []string{"2", "3", "4"}, refused)

				synctest.Wait()
				r.fs.set("create", nil)
				r.fs.set("write", nil)
				require.NoError(t, os.RemoveAll(r.dir+"/bad"))
				r.commit("bad:6")
				require.NoError(t, r.stop())
				assert.Equal(t, texts{"a/FlumeData.00001": "1\n5\n", "bad/FlumeData.00001": "6\n"}, r.files())
				assert.Empty(t, r.losses())
			})
		})
	}
}

func TestWhatNoEventChoseIsTheSinksFailure(t *testing.T) {
	for name, tc := range map[string]struct {
		keys texts
		err  error
	}{
		"a fixed path":       {texts{"path": "bad"}, fs.ErrPermission},
		"the clock":          {texts{"path": "bad/%Y", "useLocalTimeStamp": "true"}, fs.ErrPermission},
		"a full volume":      {texts{"path": "%{b}"}, syscall.ENOSPC},
		"a read-only volume": {texts{"path": "%{b}"}, syscall.EROFS},
		"an I/O error":       {texts{"path": "%{b}"}, syscall.EIO},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, tc.keys)
				r.fs.set("create", failWith(tc.err))
				refused, err := r.refusedOf("bad:1")
				require.ErrorIs(t, err, tc.err)
				assert.Empty(t, refused)
			})
		})
	}
}

func TestAFullVolumeOfOneBucketBlocksNoOther(t *testing.T) {
	other, err := os.MkdirTemp("/dev/shm", "millrace") //nolint:usetesting // it must be on another volume
	if err != nil {
		t.Skip(err)
	}
	defer os.RemoveAll(other) //nolint:errcheck // it is empty
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"path": "%{b}"})
		if volumeOf(other) == volumeOf(r.dir) {
			return
		}
		require.NoError(t, os.Symlink(other, r.dir+"/bad"))
		r.commit("bad:1")
		r.fs.set("write", inBadDir(failWith(syscall.ENOSPC)))
		_, err := r.refusedOf("a:2", "bad:3")
		require.ErrorIs(t, err, syscall.ENOSPC, "the open file fails first")
		refused, err := r.refusedOf("a:2", "bad:3")
		require.NoError(t, err)
		assert.Equal(t, []string{"3"}, refused)
	})
}

func TestOnlyAQuotaBelowTheFixedDirectoryBlamesEvents(t *testing.T) {
	s, _, err := build(component.Setup{}, texts{keyPath: "file:///data/logs/app-%{b}/in"})
	require.NoError(t, err)
	for dir, blamed := range map[string]bool{"/": false, "/data": false, "/data/logs": false, "/data/logs/app-a": true, "/data/logs/app-a/in": true} {
		limited := quotaDir("/data/logs/app-a/in/f.tmp", "The DiskSpace quota of "+dir+" is exceeded: quota = 1 B")
		assert.Equal(t, dir, limited)
		assert.Equal(t, blamed, s.naming.isChosenByEvent(limited), dir)
	}
}

func TestABatchThatNeedsTooManyFilesShrinksUntilItFits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"path": "%{b}", "batchSize": "16"})
		var open atomic.Int32
		r.fs.set("create", func(_ context.Context, path string) error {
			if _, err := os.Stat(path[:strings.LastIndexByte(path, '/')]); err == nil && open.Add(1) > 3 {
				return syscall.EMFILE
			}
			return nil
		})
		var waiting []string
		for _, n := range numbers(0, 16) {
			waiting = append(waiting, n+":"+n)
		}
		for try := 0; len(waiting) > 0; try++ {
			require.Less(t, try, 50)
			n := min(len(waiting), r.BatchSize())
			if r.try(waiting[:n]...) == nil {
				waiting = waiting[n:]
				continue
			}
			synctest.Wait()
			open.Store(0) // a failure closes every file
		}
		for range 4 {
			r.commit("15:again")
		}
		assert.Equal(t, 16, r.BatchSize())
	})
}

func TestATakenNameAtTheLengthLimitStillGetsAFreeOne(t *testing.T) {
	name := withRandomSuffix("/" + strings.Repeat("é", 126) + ".gz")
	require.NoError(t, localLimits().check(name))
	assert.Regexp(t, `^/é+-\w{8}\.gz$`, name)
}
