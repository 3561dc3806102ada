package hdfs

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// times has a fault happen n times.
func times(n int32, f fault) fault {
	var calls atomic.Int32
	return func(ctx context.Context, path string) error {
		if calls.Add(1) > n {
			return nil
		}
		return f(ctx, path)
	}
}

func under(folder string, f fault) fault {
	return func(ctx context.Context, path string) error {
		if !strings.Contains(path, "/"+folder+"/") {
			return nil
		}
		return f(ctx, path)
	}
}

func TestAFailedTransactionIsTakenBackFromEveryFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, texts{"path": "%{b}", "rollCount": "2"})
		r.commit("a:1", "bad:1", "c:1")
		r.fs.set("append", under("bad", always))
		require.ErrorIs(t, r.try("a:2", "a:3", "a:4", "a:5", "new:1", "bad:torn"), errFault)
		assert.Equal(t, texts{"a/FlumeData.00001": "1\n", "bad/FlumeData.00001": "1\n", "c/FlumeData.00001": "1\n"}, r.files())
	})
}

func TestAWriteThatOutlastsItsTimeCannotTearARepairedFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, texts{"callTimeout": "1000"})
		r.commit("one")
		r.fs.set("append", times(1, func(context.Context, string) error {
			time.Sleep(10 * time.Second)
			return nil
		}))
		require.ErrorContains(t, r.try("two"), "no answer came within 1s (hdfs.callTimeout)")
		r.commit("two")
		time.Sleep(time.Minute)
		assert.Equal(t, texts{"FlumeData.00001": "one\n", "FlumeData.01001.tmp": "two\n"}, r.files())
	})
}

func TestAFileThatIsDeletedWhileOpenFailsTheNextCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, texts{"path": "a"})
		r.commit("one")
		require.NoError(t, os.RemoveAll(r.dir+"/a"))
		require.Error(t, r.try("two"))
		assert.Empty(t, r.files())
		assert.Contains(t, r.logged.String(), "moved or deleted")
		r.commit("two")
		assert.Equal(t, texts{"a/FlumeData.00001.tmp": "two\n"}, r.files())
	})
}

func TestARefusedCreationLeavesNothingToFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		r.fs.set("create", always)
		require.ErrorContains(t, r.try("one"), "cannot create file://")
		assert.EqualValues(t, 1, r.counts.failed.Load())
		require.NoError(t, r.stop())
		assert.Zero(t, r.fs.count("reclaim"))
	})
}

func TestAFileThatWasCreatedWithNoAnswerIsRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		r.fs.set("create", func(ctx context.Context, path string) error {
			assert.NoError(t, os.WriteFile(path, nil, 0o600))
			return hang(ctx, path)
		})
		require.ErrorIs(t, r.try("one"), errInDoubt)
		assert.Empty(t, r.files())
	})
}

func TestClosingIsRetriedWhileNewEventsGoToANewFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, texts{"rollCount": "1", "callTimeout": "1000", "retryInterval": "5"})
		r.fs.set("close", times(2, hang))
		began := time.Now()
		r.commit("one", "two")
		assert.Zero(t, time.Since(began))
		time.Sleep(11 * time.Second)
		assert.Equal(t, texts{"FlumeData.00001.tmp": "one\n", "FlumeData.00002.tmp": "two\n"}, r.files())
		time.Sleep(time.Second)
		assert.Contains(t, r.files(), "FlumeData.00001")
		assert.Equal(t, 3, r.fs.count("close"))
		assert.Zero(t, r.fs.count("reclaim"))
	})
}

func TestTheLeaseIsRecoveredWhenClosingNeverWorks(t *testing.T) {
	for name, tc := range map[string]struct {
		keys  texts
		err   error
		tries int
	}{
		"tries run out": {texts{"closeTries": "3", "retryInterval": "5"}, errFault, 3},
		"no interval":   {texts{"retryInterval": "0"}, errFault, 1},
		"broken writer": {texts{}, errBroken, 1},
	} {
		t.Run(name, func(t *testing.T) {
			tc.keys["rollInterval"] = "1"
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, tc.keys)
				r.fs.set("close", func(context.Context, string) error { return tc.err })
				r.fs.set("reclaim", times(3, func(context.Context, string) error { return errPending }))
				r.commit("one")
				time.Sleep(20 * time.Second)
				assert.Equal(t, texts{"FlumeData.00001": "one\n"}, r.files())
				assert.Equal(t, tc.tries, r.fs.count("close"))
				assert.Equal(t, 4, r.fs.count("reclaim"))
			})
		})
	}
}

func TestAFailedRenameIsReportedOnceAndRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, texts{"rollInterval": "1"})
		r.fs.set("rename", times(5, always))
		r.commit("one")
		time.Sleep(time.Minute)
		assert.Equal(t, texts{"FlumeData.00001": "one\n"}, r.files())
		assert.Equal(t, 1, strings.Count(r.logged.String(), errFault.Error()))
	})
}

func TestAStopWaitsLittleForAHungFileSystemAndTheNextStartFinishes(t *testing.T) {
	keys := texts{"path": "%{b}", "callTimeout": "0"}
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, keys)
		r.commit("a:1", "b:2", "c:3")
		r.fs.set("append", hang)
		r.fs.set("close", hang)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		began := time.Now()
		require.NoError(t, r.writeBatch(ctx, lines("a:torn")))
		require.Error(t, r.Sync(ctx))
		require.ErrorContains(t, r.stop(), "files still in use: 3")
		assert.Less(t, time.Since(began), 6500*time.Millisecond)

		r.files()
		r.start(keys)
		assert.Equal(t, texts{"a/FlumeData.00001": "1\n", "b/FlumeData.00001": "2\n", "c/FlumeData.00001": "3\n"}, r.files())
	})
}

func TestAHealthyTransactionCommitsThoughTheAgentIsStopping(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		ctx, cancel := context.WithCancel(t.Context())
		require.NoError(t, r.writeBatch(ctx, lines("one")))
		cancel()
		require.NoError(t, r.Sync(ctx))
		require.NoError(t, r.stop())
		assert.Equal(t, texts{"FlumeData.00001": "one\n"}, r.files())
	})
}

func TestOpeningFailsUntilTheFileSystemAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		require.NoError(t, r.stop())
		r.fs.set("reach", times(1, hang))
		require.ErrorContains(t, r.Open(t.Context()), "cannot reach")
		require.NoError(t, r.Open(t.Context()))
		r.commit("one")
		require.NoError(t, r.stop())
		assert.Equal(t, texts{"FlumeData.30001": "one\n"}, r.files())
	})
}

func TestAfterACrashOnlyOurOwnFilesAreRepairedAndRenamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, texts{"path": "%{b}", "fileType": "CompressedStream", "codeC": "gzip"})
		r.commit("whole:1", "torn:2")
		require.NoError(t, os.WriteFile(r.dir+"/whole/FlumeData.7.gz.tmp", []byte("theirs"), 0o600))
		r.fs.set("append", hang)
		require.NoError(t, r.writeBatch(t.Context(), lines("torn:3", "new:4")))
		_, err := r.sendOpen()
		require.NoError(t, err)
		r.files()
		r.die()
		require.NotEmpty(t, r.files()["new/FlumeData.00001.gz.tmp"])

		r.start(texts{"path": "elsewhere", "inUseSuffix": ".open"})
		files := r.files()
		assert.Len(t, files, 3)
		assert.Equal(t, "1\n", gunzip(t, files["whole/FlumeData.00001.gz"]))
		assert.Equal(t, "2\n", gunzip(t, files["torn/FlumeData.00001.gz"]))
		assert.Equal(t, "theirs", files["whole/FlumeData.7.gz.tmp"])
	})
}

func TestAJournalThatIsOutOfDateCutsNothingOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		r.commit("one")
		stale, err := os.ReadFile(r.state + "/" + journalName)
		require.NoError(t, err)
		r.commit("two")
		r.die()
		require.NoError(t, os.WriteFile(r.state+"/"+journalName, stale, 0o600))
		r.start(nil)
		assert.Equal(t, texts{"FlumeData.00001": "one\ntwo\n"}, r.files())
	})
}

func TestExactlyTheCommittedEventsRemainWhateverFails(t *testing.T) {
	keys := texts{"filePrefix": "%{b}", "rollCount": "3", "maxOpenFiles": "2", "idleTimeout": "2", "closeTries": "2", "retryInterval": "1"}
	step := rapid.SampledFrom([]string{"write", "write", "write", "wait", "die", "create", "append", "close", "rename", "reclaim"})
	for seed := range 15 {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, keys)
			var want, got []string
			for i, step := range rapid.SliceOfN(step, 20, 20).Example(seed) {
				switch step {
				case "write":
					bodies := numbers(10*i, 10*i+1+i%7)
					var batch []string
					for n, body := range bodies {
						batch = append(batch, fmt.Sprint(n*i%3, ":", body))
					}
					if r.try(batch...) == nil {
						want = append(want, bodies...)
					}
				case "wait":
					time.Sleep(time.Second)
				case "die":
					r.files()
					r.die()
					r.start(keys)
				default:
					r.fs.set(step, times(1, always))
				}
			}
			require.NoError(t, r.stop())
			for name, text := range r.files() {
				assert.NotContains(t, name, ".tmp")
				assert.NotEmpty(t, text)
				got = append(got, strings.Fields(text)...)
			}
			assert.Equal(t, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)), "seed %d", seed)
		})
	}
}
