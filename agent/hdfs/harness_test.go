package hdfs

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/serializer"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/testlog"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errFault = errors.New("injected fault")

// A fault runs before a call, and its error is the call's.
type fault func(ctx context.Context, path string) error

func always(context.Context, string) error { return errFault }

func hang(ctx context.Context, _ string) error {
	<-ctx.Done()
	return ctx.Err()
}

// faulty is the local file system, with faults by the name of the method. A failed
// write writes half of its bytes.
type faulty struct {
	local
	mu     sync.Mutex
	faults map[string]fault
	calls  map[string]int
}

// set with a nil fault removes one.
func (f *faulty) set(method string, fault fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults[method] = fault
}

func (f *faulty) count(method string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls[method]
}

func (f *faulty) call(ctx context.Context, method, path string, work func() error) error {
	f.mu.Lock()
	fault := f.faults[method]
	f.calls[method]++
	f.mu.Unlock()
	if fault != nil {
		if err := fault(ctx, path); err != nil {
			return err
		}
	}
	return work()
}

func (f *faulty) connect(ctx context.Context) error {
	return f.call(ctx, "connect", "", func() error { return nil })
}

func (f *faulty) recoverLease(ctx context.Context, path string) error {
	return f.call(ctx, "recoverLease", path, func() error { return nil })
}

func (f *faulty) rename(ctx context.Context, from, to string) error {
	return f.call(ctx, "rename", from, func() error { return f.local.rename(ctx, from, to) })
}

func (f *faulty) create(ctx context.Context, path string) (out output, err error) {
	err = f.call(ctx, "create", path, func() error {
		file, err := f.local.create(ctx, path)
		if err == nil {
			out = &faultyFile{file, f, path}
		}
		return err
	})
	return out, err
}

type faultyFile struct {
	output
	fs   *faulty
	path string
}

func (f *faultyFile) write(ctx context.Context, data []byte) error {
	if err := f.fs.call(ctx, "write", f.path, func() error { return nil }); err != nil {
		return errors.Join(err, f.output.write(ctx, data[:len(data)/2]))
	}
	return f.output.write(ctx, data)
}

func (f *faultyFile) close(ctx context.Context) error {
	return f.fs.call(ctx, "close", f.path, func() error { return f.output.close(ctx) })
}

func build(setup component.Setup, keys config.Properties) (*sink, []config.Warning, error) {
	s := SinkType().New().(*sink)
	setup.Registry = &component.Registry{Serializers: serializer.Types()}
	warnings, err := component.Build(s, keys, setup)
	return s, warnings, err
}

// A harness is a sink on a faulty file system, inside a synctest bubble.
type harness struct {
	*sink
	t          testing.TB
	dir, state string
	fs         *faulty
	logged     testlog.Buffer
	counters   component.Counters
	isOpen     bool
	panics     atomic.Int32
}

// newHarness opens a sink that writes text and never rolls, unless keys say otherwise.
// They lack "hdfs.", and a path is below the harness's directory.
func newHarness(tb testing.TB, keys config.Properties) *harness {
	tb.Helper()
	r := &harness{t: tb, dir: filepath.ToSlash(tb.TempDir()), state: tb.TempDir()}
	r.start(keys)
	return r
}

func (r *harness) start(keys config.Properties) {
	props := config.Properties{"hdfs.fileType": "DataStream", "hdfs.rollInterval": "0", "hdfs.rollSize": "0", "hdfs.rollCount": "0"}
	for key, value := range keys {
		if !strings.HasPrefix(key, "serializer") && !strings.HasPrefix(key, "parquet") {
			key = "hdfs." + key
		}
		props[key] = value
	}
	props[keyPath] = "file:" + r.dir + "/" + keys["path"]
	s, _, err := build(component.Setup{StateDir: r.state, Log: slog.New(slog.NewTextHandler(&r.logged, nil)), Counters: &r.counters}, props)
	require.NoError(r.t, err)
	r.sink, r.fs = s, &faulty{faults: map[string]fault{}, calls: map[string]int{}}
	s.goroutines.OnPanic(func(*component.PanicError) { r.panics.Add(1) })
	s.openFS = func(string) (fileSystem, error) { return r.fs, nil }
	require.NoError(r.t, s.Open(r.t.Context()))
	r.isOpen = true
	r.t.Cleanup(func() {
		if r.isOpen {
			_ = r.stop() // tests that care call it themselves
		}
	})
}

func (r *harness) stop() error {
	ctx, cancel := context.WithTimeout(context.Background(), stopTime)
	defer cancel()
	return r.stopWithin(ctx)
}

const stopTime = 5 * time.Second

func (r *harness) stopWithin(ctx context.Context) error {
	r.isOpen = false
	return r.Close(ctx)
}

// conditions returns the summaries by kind, once they are up to date.
func (r *harness) conditions() texts {
	time.Sleep(checkInterval)
	synctest.Wait()
	found := texts{}
	for _, c := range r.health.Conditions() {
		found[c.Kind] = c.Summary
	}
	return found
}

func (r *harness) losses() (losses []component.Loss) {
	synctest.Wait()
	for _, total := range r.health.Losses() {
		losses = append(losses, total.Loss)
	}
	return losses
}

// crash ends the sink as a kill would, with no further effect on any file.
func (r *harness) crash() {
	store := r.writer.(*appender).store
	store.cancel()
	store.journal.mu.Lock()
	store.journal.closed = true
	store.journal.mu.Unlock()
	_ = r.stop() // it complains of the files that it leaves
}

// lines makes events of texts such as "a:one", whose header b is a.
func lines(texts ...string) (events []event.Event) {
	for _, text := range texts {
		bucket, body, ok := strings.Cut(text, ":")
		if !ok {
			bucket, body = "", text
		}
		events = append(events, event.NewText(body, map[string]string{"b": bucket}))
	}
	return events
}

func numbers(from, to int) (texts []string) {
	for n := from; n < to; n++ {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

func (r *harness) try(texts ...string) error {
	if err := r.writeBatch(r.t.Context(), lines(texts...)); err != nil {
		return err
	}
	return r.Sync(r.t.Context())
}

func (r *harness) commit(texts ...string) {
	r.t.Helper()
	require.NoError(r.t, r.try(texts...))
}

// bubbleEpoch begins the number of each file that is made in a bubble's first 100 s.
const bubbleEpoch = "9466848"

// files returns each file's text by its name, less the start of its number.
func (r *harness) files() map[string]string {
	synctest.Wait()
	found := map[string]string{}
	dir := os.DirFS(r.dir)
	require.NoError(r.t, fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(dir, name)
		found[strings.Replace(name, bubbleEpoch, "", 1)] = string(text)
		return err
	}))
	return found
}

func (r *harness) names() []string { return slices.Sorted(maps.Keys(r.files())) }

func gunzip(t *testing.T, packed string) string {
	t.Helper()
	reader, err := gzip.NewReader(strings.NewReader(packed))
	require.NoError(t, err)
	text, err := io.ReadAll(reader)
	require.NoError(t, err)
	return string(text)
}

// writeBatch gives the first refusal, if there is no failure, as a *refusalError.
func (r *harness) writeBatch(ctx context.Context, events []event.Event) error {
	batch := component.NewBatch(events, nil)
	err := r.Write(ctx, batch)
	refusals := batch.Outcome().Refusals
	if err != nil || len(refusals) == 0 {
		return err
	}
	index := slices.IndexFunc(events, func(e event.Event) bool { return bytes.Equal(e.Body, refusals[0].Event.Body) })
	return &refusalError{error: refusals[0].Err, index: index}
}

type refusalError struct {
	error
	index int
}
