package hdfs

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

// newWholeHarness commits only finished files, on the local disk.
func newWholeHarness(t *testing.T, keys config.Properties) *harness {
	t.Helper()
	r := newHarness(t, keys)
	r.wholeFiles = true
	r.reopen()
	return r
}

// reopen does what the agent does after a failure.
func (r *harness) reopen() {
	require.NoError(r.t, r.stop())
	require.NoError(r.t, r.Open(r.t.Context()))
	r.isOpen = true
}

func (r *harness) deferred(texts ...string) *component.Batch {
	r.t.Helper()
	batch := component.NewBatch(lines(texts...), nil)
	require.NoError(r.t, r.Write(r.t.Context(), batch))
	return batch
}

func outcome(batch *component.Batch) component.Outcome {
	synctest.Wait()
	return batch.Outcome()
}

func (r *harness) contents() []string { return slices.Sorted(maps.Values(r.files())) }

var (
	stillOpen = component.Outcome{Deferred: true}
	stored    = component.Outcome{Deferred: true, Finished: true}
)

func TestABatchFinishesWhenAllOfItsFilesAreStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newWholeHarness(t, texts{"path": "%{b}", "rollCount": "2", "rollInterval": "30"})
		first, second := r.deferred("a:1", "b:2"), r.deferred("a:3")
		require.Equal(t, stillOpen, outcome(first))
		require.Equal(t, stored, outcome(second))
		require.Equal(t, []string{"1\n3\n"}, r.contents())

		time.Sleep(30 * time.Second)
		require.Equal(t, stored, outcome(first))
		require.Equal(t, []string{"a/FlumeData.00001", "b/FlumeData.00001"}, r.names())
	})
}

type withFooter struct{ component.Serializer }

func (withFooter) Convert(_ context.Context, dst io.Writer, encoded io.Reader) error {
	_, err := io.Copy(dst, io.MultiReader(encoded, strings.NewReader("end")))
	return err
}

func TestSyncFinishesFilesWithTheirFooters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newWholeHarness(t, nil)
		r.serializer = withFooter{Serializer: r.serializer}
		batch := r.deferred("1", "2")
		require.NoError(t, r.Sync(t.Context()))
		require.Equal(t, stored, batch.Outcome())
		require.Equal(t, []string{"1\n2\nend"}, r.contents())
	})
}

func TestAFailedWholeFileFailsItsBatchesAndLeavesNothing(t *testing.T) {
	for _, method := range []string{"create", "write", "close", "rename"} {
		t.Run(method, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newWholeHarness(t, texts{"rollInterval": "1"})
				r.fs.set(method, always)
				batch := r.deferred("one")
				time.Sleep(time.Second)
				require.ErrorIs(t, outcome(batch).Err, errFault)
				require.ErrorIs(t, r.Sync(t.Context()), errFault)
				require.NoError(t, r.stop())
				require.Empty(t, r.files())
			})
		})
	}
}

func TestCloseDiscardsUnfinishedFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newWholeHarness(t, nil)
		batch := r.deferred(strings.Repeat("x", spillSize))
		require.Len(t, r.staged(), 1)
		require.NoError(t, r.stop())
		require.Error(t, outcome(batch).Err)
		require.Empty(t, r.files())
		require.Empty(t, r.staged())
	})
}

func (r *harness) staged() []string {
	names, err := filepath.Glob(filepath.Join(r.state, "staging", "*"))
	require.NoError(r.t, err)
	return names
}

func TestADamagedStagingFileIsNeverStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newWholeHarness(t, nil)
		r.deferred(strings.Repeat("x", spillSize))
		require.NoError(t, os.Truncate(r.staged()[0], 10))
		require.ErrorIs(t, r.Sync(t.Context()), errReplaced)
		require.Empty(t, r.files())
	})
}

func TestOpenFilesShareBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newWholeHarness(t, texts{"path": "%{b}", "fileType": "CompressedStream", "codeC": "gzip"})
		u := r.writer.(*uploader)
		u.maxMemory = 2000
		want := make([]string, 5)
		for n := range 500 {
			body := strconv.Itoa(n) + strings.Repeat("x", 50)
			r.deferred(strconv.Itoa(n%5) + ":" + body)
			want[n%5] += body + "\n"
			require.LessOrEqual(t, u.memory, u.maxMemory)
		}
		require.Len(t, r.staged(), 5)
		require.NoError(t, r.Sync(t.Context()))
		var got []string
		for _, packed := range r.files() {
			got = append(got, gunzip(t, packed))
		}
		require.ElementsMatch(t, want, got)
		require.Zero(t, u.memory)
		require.Empty(t, r.staged())
	})
}

// newRefusingHarness has had one failure, for a directory that begins with "locked".
func newRefusingHarness(t *testing.T) *harness {
	t.Helper()
	r := newWholeHarness(t, texts{"path": "%{b}"})
	r.fs.set("create", func(_ context.Context, path string) error {
		if strings.Contains(path, "/locked") {
			return fs.ErrPermission
		}
		return nil
	})
	require.ErrorIs(t, r.try("locked:1"), fs.ErrPermission)
	r.reopen()
	return r
}

func TestAnyNumberOfRefusedPathsCostOneFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRefusingHarness(t)
		for round := range 5 {
			events := []string{"open:kept"}
			for host := range 100 {
				events = append(events, fmt.Sprintf("locked-%d-%d:refused", round, host))
			}
			batch := r.deferred(events...)
			time.Sleep(component.MaxDeferTime)
			require.NoError(t, r.Sync(t.Context()))
			require.Len(t, batch.Outcome().Refusals, 100)
			for _, refusal := range batch.Outcome().Refusals {
				require.Equal(t, "refused", string(refusal.Event.Body))
			}
		}
		require.Equal(t, slices.Repeat([]string{"kept\n"}, 5), r.contents())
	})
}

func TestKeptEventsUseBoundedMemoryUntilRefusalsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRefusingHarness(t)
		u := r.writer.(*uploader)
		u.maxMemory = 4000
		write := func() {
			for n := range 200 {
				r.deferred(strconv.Itoa(n%10) + ":x")
				require.LessOrEqual(t, u.memory, u.maxMemory)
			}
		}
		write()
		require.NotEmpty(t, r.files(), "they are finished early")
		require.NoError(t, r.Sync(t.Context()))
		require.Equal(t, strings.Repeat("x\n", 200), strings.Join(r.contents(), ""))

		time.Sleep(keepEventsTime)
		before := r.names()
		write()
		require.Equal(t, before, r.names())
	})
}

func TestAChannelThatKeepsForcingTinyFilesIsReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newWholeHarness(t, nil)
		for range 25 {
			r.commit("one")
		}
		require.Equal(t, 1, strings.Count(r.logged.String(), "byteCapacity"))
	})
}
