package seglog_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
	"example.com/millrace/internal/seglog/fakedisk"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a log that can be opened again and again.
type rig struct {
	*seglog.Log
	t      *testing.T
	dir    string
	opts   seglog.Options
	disk   *fakedisk.Disk // nil for the real one
	damage []seglog.Damage
}

func onFakeDisk(t *testing.T, seed uint64, opts seglog.Options) *rig {
	t.Helper()
	return (&rig{t: t, dir: "log", opts: opts, disk: fakedisk.New(seed)}).open()
}

func inDirectory(t *testing.T, dir string, opts seglog.Options) *rig {
	t.Helper()
	return (&rig{t: t, dir: dir, opts: opts}).open()
}

func (r *rig) open() *rig {
	if r.disk != nil {
		r.opts.FS = r.disk
	}
	r.opts.Logger = slog.New(slog.DiscardHandler)
	r.opts.OnDamage = func(d seglog.Damage) { r.damage = append(r.damage, d) }
	log, err := seglog.Open(r.dir, r.opts)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = log.Close() })
	r.Log = log
	return r
}

func (r *rig) cutPower(survival float64) {
	r.disk = r.disk.CutPower(survival)
	_ = r.Close()
	r.open()
}

// put appends events in records of five.
func (r *rig) put(from, to int) {
	for ; from < to; from += 5 {
		require.NoError(r.t, r.Append(numbered(from, min(from+5, to))))
	}
}

// read returns the numbers in the bodies of all that is left.
func (r *rig) read() []int {
	got := []int{}
	for {
		batch, err := r.Read()
		require.NoError(r.t, err)
		if len(batch.Events) == 0 {
			return got
		}
		for _, e := range batch.Events {
			got = append(got, numberOf(e))
		}
	}
}

func (r *rig) segments() []string {
	paths, err := filepath.Glob(filepath.Join(r.dir, "*.seg"))
	require.NoError(r.t, err)
	return paths
}

// recordSize is that of five numbered events.
const recordSize = 32 + 5*10

func numbered(from, to int) (events []event.Event) {
	for i := from; i < to; i++ {
		events = append(events, event.Event{Body: fmt.Appendf(nil, "%08d", i)})
	}
	return events
}

func numberOf(e event.Event) int {
	n, err := strconv.Atoi(string(e.Body))
	if err != nil {
		return -1
	}
	return n
}

// between takes pairs of bounds.
func between(bounds ...int) []int {
	numbers := []int{}
	for i := 0; i < len(bounds); i += 2 {
		for n := bounds[i]; n < bounds[i+1]; n++ {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func isSegment(path string) bool { return strings.HasSuffix(path, ".seg") }

func TestWaitingAppendsShareASyncAndStayHiddenUntilIt(t *testing.T) {
	r := onFakeDisk(t, 1, seglog.Options{})
	var syncs atomic.Int64
	syncing, release := make(chan struct{}), make(chan struct{})
	r.disk.Before(func(op fakedisk.Op, path string) error {
		if op == fakedisk.Sync && isSegment(path) && syncs.Add(1) == 1 {
			close(syncing)
			<-release
		}
		return nil
	})
	var wg sync.WaitGroup
	wg.Go(func() { assert.NoError(t, r.Append(numbered(0, 5))) })
	<-syncing
	for i := 5; i < 50; i += 5 {
		wg.Go(func() { assert.NoError(t, r.Append(numbered(i, i+5))) })
	}
	r.AwaitGroup(9 * recordSize)
	assert.Empty(t, r.read())
	close(release)
	wg.Wait()
	require.EqualValues(t, 2, syncs.Load())
	require.ElementsMatch(t, between(0, 50), r.read())
}

func TestAFailedAppendNeverComesBack(t *testing.T) {
	for _, failing := range []fakedisk.Op{fakedisk.Write, fakedisk.Sync} {
		for seed := range uint64(10) {
			r := onFakeDisk(t, seed, seglog.Options{})
			r.put(0, 10)
			r.disk.Before(func(op fakedisk.Op, _ string) error {
				if op == failing || op == fakedisk.Truncate || op == fakedisk.Remove {
					return syscall.EIO
				}
				return nil
			})
			for range 3 {
				require.ErrorIs(t, r.Append(numbered(900, 905)), syscall.EIO)
			}
			require.ErrorIs(t, r.Status().Failure, syscall.EIO)
			r.disk.Before(nil)
			r.put(10, 20)
			require.NoError(t, r.Status().Failure)
			r.cutPower(0.5)
			require.Equal(t, between(0, 20), r.read())
			require.Empty(t, r.damage)
		}
	}
}

func TestAFailedReadIsTriedAgain(t *testing.T) {
	r := onFakeDisk(t, 1, seglog.Options{})
	r.put(0, 10)
	r.disk.Before(func(fakedisk.Op, string) error { return syscall.EIO })
	_, err := r.Read()
	require.ErrorIs(t, err, syscall.EIO)
	r.disk.Before(nil)
	require.Equal(t, between(0, 10), r.read())
}

func TestCommitsInAnyOrderReachTheDiskWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := onFakeDisk(t, 1, seglog.Options{})
		r.put(0, 20)
		r.read()
		require.NoError(t, r.Commit(12, 6))
		require.NoError(t, r.Commit(0, 3))
		pass(time.Second)
		require.NoError(t, r.Commit(3, 1))
		r.cutPower(0)
		require.EqualValues(t, 11, r.Status().Events)
		require.Equal(t, between(3, 12, 18, 20), r.read())
	})
}

func TestLateSyncsKeepTheirInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := onFakeDisk(t, 1, seglog.Options{SyncInterval: 5 * time.Second})
		r.put(0, 10)
		pass(5 * time.Second)
		r.put(10, 20)
		r.cutPower(0)
		require.Equal(t, between(0, 10), r.read())
	})
}

func TestSpaceIsReusedAndGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const segment = 10 * recordSize
		r := onFakeDisk(t, 1, seglog.Options{SegmentSize: segment})
		empty := r.disk.Used()
		r.put(0, 1000)
		r.read()
		require.NoError(t, r.Commit(0, 500))
		synctest.Wait()
		require.EqualValues(t, 11*segment, r.disk.Used()-empty, "half of twenty, and a spare")

		r.put(1000, 1005)
		require.EqualValues(t, 11*segment, r.disk.Used()-empty)
		pass(time.Second)
		r.cutPower(1)
		require.Equal(t, between(500, 1005), r.read(), "with none of the spare's old records")
		require.Empty(t, r.damage)

		r.put(1005, 1200)
		r.read()
		require.NoError(t, r.Commit(500, 700))
		pass(3 * time.Second)
		require.LessOrEqual(t, r.disk.Used()-empty, int64(segment))
		require.NoError(t, r.Close())
		require.Zero(t, r.disk.Used())
	})
}

func TestSealedSegmentsTakeNoMoreSpaceThanIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const segment = 10 * recordSize
		r := onFakeDisk(t, 1, seglog.Options{SegmentSize: segment})
		empty := r.disk.Used()
		r.put(0, 500)
		r.read()
		for first := uint64(0); first < 400; first += 50 {
			require.NoError(t, r.Commit(first, 50)) // makes a full segment the spare
			synctest.Wait()
			r.put(0, 5) // reuses it, for one record
			require.NoError(t, r.Append([]event.Event{{Body: make([]byte, segment)}}))
			require.Equal(t, r.Status().Bytes, r.disk.Used()-empty)
		}
	})
}

func TestOpenReadsOnlyTheLastSegment(t *testing.T) {
	r := onFakeDisk(t, 1, seglog.Options{SegmentSize: recordSize})
	r.put(0, 500)
	r.disk = r.disk.CutPower(0)
	read := map[string]bool{}
	r.disk.Before(func(op fakedisk.Op, path string) error {
		if op == fakedisk.Read && isSegment(path) {
			read[path] = true
		}
		return nil
	})
	r.open()
	require.Len(t, read, 1)
	require.EqualValues(t, 500, r.Status().Events)
}

func TestAVersion1DirectoryOpens(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	r := inDirectory(t, dir, seglog.Options{})
	require.EqualValues(t, 17, r.Status().Events)
	batch, err := r.Read()
	require.NoError(t, err)
	require.Equal(t, seglog.Batch{First: 1, Events: []event.Event{
		{Body: []byte{}},
		{Body: []byte{0, 0xff}, Headers: event.Headers{{Key: "host", Value: "web-01"}, {Key: "é", Value: "\xfe"}}},
	}}, batch)
	require.Equal(t, between(3, 9, 11, 20), r.read())
	require.Empty(t, r.damage)
}
