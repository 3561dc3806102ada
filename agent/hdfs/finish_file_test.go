package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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

	"example.com/millrace/agent/component"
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

// inBadDir has a fault happen only in a directory named bad.
func inBadDir(f fault) fault {
	return func(ctx context.Context, path string) error {
		if !strings.Contains(path, "/bad/") {
			return nil
		}
		return f(ctx, path)
	}
}

func TestAFailedTransactionIsRolledBackInEveryFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"path": "%{b}", "rollCount": "2"})
		r.commit("a:1", "bad:1", "c:1")
		r.fs.set("write", inBadDir(always))
		require.ErrorIs(t, r.try("a:2", "a:3", "a:4", "a:5", "new:1", "bad:torn"), errFault)
		assert.Equal(t, texts{"a/FlumeData.00001": "1\n", "bad/FlumeData.00001": "1\n", "c/FlumeData.00001": "1\n"}, r.files())
	})
}

func TestATimedOutWriteCannotCorruptARepairedFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"callTimeout": "1000"})
		r.commit("one")
		r.fs.set("write", times(1, func(context.Context, string) error {
			time.Sleep(10 * time.Second)
			return nil
		}))
		err := r.try("two")
		require.ErrorIs(t, err, errInDoubt)
		require.ErrorContains(t, err, keyCallTimeout)
		r.commit("two")
		time.Sleep(time.Minute)
		assert.Equal(t, texts{"FlumeData.00001": "one\n", "FlumeData.01001.tmp": "two\n"}, r.files())
	})
}

func TestAFileThatIsDeletedWhileOpenFailsTheNextCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"path": "a"})
		r.commit("one")
		require.NoError(t, os.RemoveAll(r.dir+"/a"))
		require.Error(t, r.try("two"))
		assert.Empty(t, r.files())
		assert.Equal(t, []component.Loss{{Reason: lossOutputDeleted, Events: 1, Bytes: 4}}, r.losses())
		r.commit("two")
		assert.Equal(t, texts{"a/FlumeData.00001.tmp": "two\n"}, r.files())
	})
}

func TestARefusedCreationLeavesNothingToFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, nil)
		r.fs.set("create", always)
		require.ErrorIs(t, r.try("one"), errFault)
		assert.EqualValues(t, 1, r.counts.Failed.Load())
		require.NoError(t, r.stop())
		assert.Zero(t, r.fs.count("recoverLease"))
	})
}

func TestAFileThatWasCreatedWithNoResponseIsRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, nil)
		r.fs.set("create", func(ctx context.Context, path string) error {
			assert.NoError(t, os.WriteFile(path, nil, 0o600))
			return hang(ctx, path)
		})
		require.ErrorIs(t, r.try("one"), errInDoubt)
		assert.Empty(t, r.files())
	})
}

func TestNewEventsGoToANewFileWhileClosingHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"rollCount": "1", "callTimeout": "1000"})
		r.fs.set("close", times(1, hang))
		began := time.Now()
		r.commit("one", "two")
		assert.Zero(t, time.Since(began))
		assert.Equal(t, texts{"FlumeData.00001.tmp": "one\n", "FlumeData.00002.tmp": "two\n"}, r.files())
		time.Sleep(time.Second)
		assert.Contains(t, r.files(), "FlumeData.00001")
	})
}

func TestTheLeaseIsRecoveredAsSoonAsClosingFails(t *testing.T) {
	for _, failure := range []error{errFault, errPending} {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, texts{"rollInterval": "1"})
			r.fs.set("close", func(context.Context, string) error { return failure })
			r.fs.set("recoverLease", times(3, func(context.Context, string) error { return errPending }))
			r.commit("one")
			time.Sleep(2 * time.Second)
			assert.Equal(t, texts{"FlumeData.00001": "one\n"}, r.files())
			assert.Equal(t, 1, r.fs.count("close"))
			assert.Equal(t, 4, r.fs.count("recoverLease"))
			assert.NotContains(t, r.logged.String(), conditionUnfinished)
		})
	}
}

func TestFilesThatCannotBeRenamedAreAConditionUntilTheyAre(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"path": "%{b}", "rollInterval": "1"})
		r.fs.set("rename", always)
		r.commit("a:1", "b:2")
		time.Sleep(time.Minute)
		assert.Equal(t, texts{conditionUnfinished: "2 files cannot be closed or renamed"}, r.conditions())
		r.fs.set("rename", nil)
		time.Sleep(time.Minute)
		assert.Empty(t, r.conditions())
		assert.Equal(t, texts{"a/FlumeData.00001": "1\n", "b/FlumeData.00001": "2\n"}, r.files())
		assert.Equal(t, 1, strings.Count(r.logged.String(), errFault.Error()))
	})
}

func TestAFileShorterThanWhatWasCommittedIsKeptAndReported(t *testing.T) {
	for _, size := range []int64{0, 2} {
		for _, killed := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, nil)
				r.commit("one")
				require.NoError(t, os.Truncate(r.dir+"/FlumeData."+bubbleEpoch+"00001.tmp", size))
				if killed {
					r.crash()
					r.start(nil)
				}
				require.NoError(t, r.stop())
				assert.Equal(t, texts{"FlumeData.00001.tmp": "one"[:size]}, r.files())
				assert.Equal(t, []component.Loss{{Reason: lossOutputTruncated, Bytes: 4 - size}}, r.losses())
			})
		}
	}
}

func TestNothingIsCommittedToAFileThatAnotherProgramTruncated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, nil)
		r.commit("first")
		require.NoError(t, os.Truncate(r.dir+"/FlumeData."+bubbleEpoch+"00001.tmp", 0))
		require.ErrorIs(t, r.try("two"), errReplaced)
	})
}

func TestAFileThatAReaderTookAfterItsRenamingIsNoLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, nil)
		r.commit("one")
		r.fs.set("rename", func(_ context.Context, path string) error { return errors.Join(os.Remove(path), errInDoubt) })
		require.NoError(t, r.stop())
		assert.Empty(t, r.losses())
		assert.Regexp(t, `level=WARN .* file=\S+\.tmp`, r.logged.String())
	})
}

func TestAFileWhoseFinalDirectoryIsBlockedIsNotReportedAsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"inUsePrefix": "../work/", "path": "done", "rollInterval": "1"})
		r.commit("one")
		require.NoError(t, os.WriteFile(r.dir+"/done", nil, 0o600))
		time.Sleep(time.Minute)
		assert.Contains(t, r.conditions(), conditionUnfinished)

		require.NoError(t, os.Remove(r.dir+"/done"))
		require.NoError(t, r.stop())
		assert.Equal(t, texts{"done/FlumeData.00001": "one\n"}, r.files())
		assert.Empty(t, r.losses())
	})
}

func TestAFileThatIsDeletedAfterARefusedRenameIsALoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, nil)
		r.commit("one")
		r.fs.set("rename", func(_ context.Context, path string) error { return errors.Join(os.Remove(path), fs.ErrPermission) })
		require.NoError(t, r.stop())
		assert.Equal(t, []component.Loss{{Reason: lossOutputDeleted, Events: 1, Bytes: 4}}, r.losses())
	})
}

func TestAStopKeepsItsDeadlinesOnAHungFileSystemAndTheNextStartFinishes(t *testing.T) {
	keys := texts{"path": "%{b}", "callTimeout": "0"}
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, keys)
		r.commit("a:1", "b:2", "c:3")
		r.fs.set("write", hang)
		r.fs.set("close", hang)
		ctx, cancel := context.WithCancelCause(t.Context())
		require.NoError(t, r.writeBatch(ctx, lines("a:torn")))
		deadline := time.Now().Add(100 * time.Millisecond)
		cancel(&component.Stopping{Deadline: deadline})
		require.Error(t, r.Sync(ctx))
		assert.Positive(t, time.Until(deadline))

		deadline = time.Now().Add(stopTime)
		require.ErrorContains(t, r.stop(), "files not yet closed and renamed: 3")
		assert.Positive(t, time.Until(deadline))

		r.files()
		r.start(keys)
		assert.Equal(t, texts{"a/FlumeData.00001": "1\n", "b/FlumeData.00001": "2\n", "c/FlumeData.00001": "3\n"}, r.files())
	})
}

func taking(d time.Duration) fault {
	return func(ctx context.Context, _ string) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func TestALongStopGivesASlowFileSystemTimeToCommitAndFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, nil)
		r.fs.set("write", taking(20*time.Second))
		r.fs.set("close", taking(20*time.Second))
		ctx, cancel := context.WithCancelCause(t.Context())
		require.NoError(t, r.writeBatch(ctx, lines("one")))
		cancel(&component.Stopping{Deadline: time.Now().Add(time.Minute)})
		require.NoError(t, r.Sync(ctx))

		closing, release := context.WithTimeout(t.Context(), time.Minute)
		defer release()
		require.NoError(t, r.stopWithin(closing))
		assert.Equal(t, texts{"FlumeData.00001": "one\n"}, r.files())
	})
}

func TestOnlyADrainWaitsOutAFailingFileSystem(t *testing.T) {
	for name, tc := range map[string]struct {
		drain    bool
		failure  error
		finished bool
	}{
		"a stop":              {false, errFault, false},
		"a drain":             {true, errFault, true},
		"a drain, if refused": {true, fs.ErrPermission, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, nil)
				r.commit("one")
				r.fs.set("rename", times(20, func(context.Context, string) error { return tc.failure }))
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				if tc.drain {
					ctx = t.Context()
				}
				err := r.stopWithin(ctx)
				assert.Equal(t, tc.finished, err == nil)
				assert.Equal(t, !tc.finished, errors.Is(err, tc.failure))
			})
		})
	}
}

func TestALargeEventOnASlowLinkIsNoTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, nil)
		r.fs.set("write", taking(r.callTimeout-time.Second))
		r.commit(strings.Repeat("x", 3*bytesPerCall))
		assert.Equal(t, 4, r.fs.count("write"))
	})
}

// panicky is an output that panics outside any call.
type panicky struct{ output }

func (panicky) misplaced() error { panic("injected") }

func TestAPanicOnAnyGoroutineLosesNothing(t *testing.T) {
	for _, where := range []string{"create", "write", "close", "recoverLease", "rename", "the worker"} {
		t.Run(where, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newHarness(t, texts{"rollCount": "2", "threadsPoolSize": "1"})
				r.commit("1")
				r.fs.set(where, times(1, func(context.Context, string) error { panic("injected") }))
				switch where {
				case "recoverLease":
					r.fs.set("close", times(1, always))
				case "the worker":
					f := r.recent.Front().Value.(*bucket).open.file
					f.out = panicky{f.out}
				}
				err := r.try("2", "3")
				synctest.Wait()
				require.EqualValues(t, 1, r.panics.Load())

				// The agent restarts the sink, and gives it again what was not committed.
				require.NoError(t, r.Close(t.Context()))
				require.NoError(t, r.Open(t.Context()))
				if err != nil {
					r.commit("2", "3")
				}
				require.NoError(t, r.stop())
				var got []string
				for name, text := range r.files() {
					assert.NotContains(t, name, ".tmp")
					got = append(got, strings.Fields(text)...)
				}
				assert.ElementsMatch(t, []string{"1", "2", "3"}, got)
			})
		})
	}
}

func TestOpeningFailsUntilTheFileSystemResponds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, nil)
		require.NoError(t, r.stop())
		r.fs.set("connect", times(1, hang))
		require.ErrorIs(t, r.Open(t.Context()), errInDoubt)
		require.NoError(t, r.Open(t.Context()))
		r.commit("one")
		require.NoError(t, r.stop())
		assert.Equal(t, texts{"FlumeData.30001": "one\n"}, r.files())
	})
}

func TestAfterACrashOnlyOurOwnFilesAreRepairedAndRenamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHarness(t, texts{"path": "%{b}", "fileType": "CompressedStream", "codeC": "gzip"})
		r.commit("whole:1", "torn:2")
		require.NoError(t, os.WriteFile(r.dir+"/whole/FlumeData.7.gz.tmp", []byte("theirs"), 0o600))
		r.fs.set("write", hang)
		require.NoError(t, r.writeBatch(t.Context(), lines("torn:3", "new:4")))
		_, err := r.writer.(*appender).sendOpen()
		require.NoError(t, err)
		r.files()
		r.crash()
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
		r := newHarness(t, nil)
		r.commit("one")
		stale, err := os.ReadFile(r.state + "/" + journalName)
		require.NoError(t, err)
		r.commit("two")
		r.crash()
		require.NoError(t, os.WriteFile(r.state+"/"+journalName, stale, 0o600))
		r.start(nil)
		assert.Equal(t, texts{"FlumeData.00001": "one\ntwo\n"}, r.files())
	})
}

func TestExactlyTheCommittedEventsRemainWhateverFails(t *testing.T) {
	keys := texts{"filePrefix": "%{b}", "rollCount": "3", "maxOpenFiles": "2", "idleTimeout": "2"}
	step := rapid.SampledFrom([]string{"write", "write", "write", "wait", "crash", "create", "write", "close", "rename", "recoverLease"})
	for seed := range 15 {
		synctest.Test(t, func(t *testing.T) {
			r := newHarness(t, keys)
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
				case "crash":
					r.files()
					r.crash()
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
