package sink

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hamba/avro/v2/ocf"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

var errDisk = errors.New("disk fault")

// A faultyDisk is the real one, with a record of its operations and a fault in
// the next of one kind.
type faultyDisk struct {
	osDisk
	operations   []string
	failNext     string
	full         bool // fails every write
	panicOnClose bool
}

func (d *faultyDisk) do(operation string) error {
	d.operations = append(d.operations, operation)
	if d.full && operation == "write" {
		return syscall.ENOSPC
	}
	if d.failNext != operation {
		return nil
	}
	d.failNext = ""
	return errDisk
}

func (d *faultyDisk) create(path string) (diskFile, error) {
	if err := d.do("create"); err != nil {
		return nil, err
	}
	file, err := d.osDisk.create(path)
	return faultyFile{file, d}, err
}

func (d *faultyDisk) syncDir(path string) error {
	return errors.Join(d.do("sync directory"), d.osDisk.syncDir(path))
}

type faultyFile struct {
	diskFile
	disk *faultyDisk
}

func (f faultyFile) Write(p []byte) (int, error) {
	if err := f.disk.do("write"); err != nil {
		n, _ := f.diskFile.Write(p[:len(p)/2])
		return n, err
	}
	return f.diskFile.Write(p)
}

func (f faultyFile) Sync() error { return f.disk.do("sync") }

func (f faultyFile) Close() error {
	err := f.diskFile.Close()
	if f.disk.panicOnClose {
		panic("closing")
	}
	return err
}

type fileRig struct {
	*rig
	directory string
	disk      faultyDisk
}

func openFileRoll(t *testing.T, settings ...string) *fileRig {
	t.Helper()
	r := &fileRig{rig: newRig(t, "file_roll"), directory: filepath.Join(t.TempDir(), "new", "directory")}
	r.Sink.(*fileRoll).disk = &r.disk
	r.setup.Registry.Serializers.Add("picky", func() component.Serializer { return picky{} })
	r.open(append(settings, set("sink.directory", r.directory))...)
	return r
}

func (r *fileRig) sync() error { return r.Sink.(component.Syncer).Sync(r.tb.Context()) }

func (r *fileRig) commit(bodies ...string) error {
	if err := r.write(bodies...); err != nil {
		return err
	}
	return r.sync()
}

func (r *fileRig) files() map[string]string {
	entries, err := os.ReadDir(r.directory)
	require.NoError(r.tb, err)
	files := map[string]string{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(r.directory, entry.Name()))
		require.NoError(r.tb, err)
		files[entry.Name()] = string(content)
	}
	return files
}

// contents are in the order of the files' names.
func (r *fileRig) contents() (contents []string) {
	files := r.files()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		contents = append(contents, files[name])
	}
	return contents
}

func (r *fileRig) openFiles() int {
	return r.count("ConnectionCreatedCount") - r.count("ConnectionClosedCount")
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestOneSyncCoversATransactionAndANewFileSyncsItsDirectory(t *testing.T) {
	r := openFileRoll(t)
	require.DirExists(t, r.directory)
	r.disk.operations = nil
	require.NoError(t, errors.Join(r.sync(), r.write("a"), r.commit("b"), r.commit("c"), r.sync()))
	require.Equal(t, []string{"create", "write", "sync", "sync directory", "write", "sync"}, r.disk.operations)
	require.Equal(t, []string{"a\nb\nc\n"}, r.contents())
}

func TestAnIdleFileIsClosedAndNoEmptyOneFollows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := openFileRoll(t)
		pass(time.Hour)
		require.Empty(t, r.files())
		require.NoError(t, r.commit("a"))
		pass(29 * time.Second)
		require.NoError(t, r.commit("b"))
		pass(time.Second)
		require.Zero(t, r.openFiles())
		pass(time.Hour)
		require.NoError(t, r.commit("c"))
		require.Equal(t, []string{"a\nb\n", "c\n"}, r.contents())
	})
}

func TestARollWaitsForTheTransaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := openFileRoll(t, "sink.rollInterval=1")
		require.NoError(t, r.write("a"))
		pass(time.Minute)
		require.NoError(t, r.commit("b"))
		require.Zero(t, r.openFiles())
		require.NoError(t, errors.Join(r.commit("c"), r.commit("d")))
		require.Equal(t, []string{"a\nb\n", "c\nd\n"}, r.contents())
	})
}

func TestRollingCanBeTurnedOff(t *testing.T) {
	for _, interval := range []int{0, -1} {
		synctest.Test(t, func(t *testing.T) {
			r := openFileRoll(t, set("sink.rollInterval", interval))
			require.NoError(t, r.commit("a"))
			pass(24 * time.Hour)
			require.NoError(t, r.commit("b"))
			require.Equal(t, []string{"a\nb\n"}, r.contents())
		})
	}
}

func TestNamesFollowFlumeAndPassOverExistingFiles(t *testing.T) {
	for _, manager := range []string{"DEFAULT", "org.apache.flume.formatter.output.RollTimePathManager$Builder"} {
		synctest.Test(t, func(t *testing.T) {
			r := openFileRoll(t, "sink.pathManager="+manager, "sink.pathManager.prefix=web-", "sink.pathManager.extension=log")
			stamp := fmt.Sprint(time.Now().UnixMilli())
			next := stamp + "-3"
			if manager != "DEFAULT" {
				stamp, next = time.Now().Format("20060102150405"), time.Now().Add(time.Minute).Format("20060102150405-")+"1"
			}
			require.NoError(t, os.WriteFile(filepath.Join(r.directory, "web-"+stamp+"-1.log"), []byte("precious"), 0o600))
			require.NoError(t, r.commit("a"))
			pass(time.Minute)
			require.NoError(t, r.commit("b"))
			require.Equal(t, map[string]string{
				"web-" + stamp + "-1.log": "precious", "web-" + stamp + "-2.log": "a\n", "web-" + next + ".log": "b\n",
			}, r.files())
		})
	}
}

func TestAFailureCutsBackToTheLastCommit(t *testing.T) {
	for _, operation := range []string{"write", "sync"} {
		for _, body := range []string{"b", strings.Repeat("b", 2*fileBufferSize)} {
			r := openFileRoll(t)
			require.NoError(t, r.commit("a"))
			r.disk.failNext = operation
			err := r.commit(body)
			requireFailure(t, err)
			require.ErrorIs(t, err, errDisk)
			require.Equal(t, []string{"a\n"}, r.contents())
			require.NoError(t, r.commit(body))
			require.Equal(t, []string{"a\n", body + "\n"}, r.contents())
		}
	}
}

func TestAFailedFirstTransactionLeavesNoFile(t *testing.T) {
	for _, operation := range []string{"create", "write", "sync", "sync directory"} {
		r := openFileRoll(t)
		r.disk.failNext = operation
		require.ErrorIs(t, r.commit("a"), errDisk)
		require.Empty(t, r.files(), operation)
		require.NoError(t, r.commit("a"))
		require.Equal(t, []string{"a\n"}, r.contents())
	}
}

func TestAFullDiskLeavesNoLitterAndHealsWithoutARestart(t *testing.T) {
	r := openFileRoll(t)
	require.NoError(t, r.commit("a"))
	r.disk.full = true
	for range 10 {
		require.ErrorIs(t, r.commit("bbb"), syscall.ENOSPC)
	}
	r.disk.full = false
	require.NoError(t, r.commit("bbb"))
	require.Equal(t, []string{"a\n", "bbb\n"}, r.contents())
	require.Equal(t, 1, r.openFiles())
}

func TestAPanicInTheRollTimerIsSurvivedByARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := openFileRoll(t)
		panics := make(chan *component.PanicError, 1)
		r.setup.Goroutines.OnPanic(func(err *component.PanicError) { panics <- err })
		r.disk.panicOnClose = true
		require.NoError(t, r.commit("a"))
		require.Equal(t, "closing", (<-panics).Value)
		r.disk.panicOnClose = false
		require.NoError(t, errors.Join(r.Close(t.Context()), r.Open(t.Context()), r.commit("b")))
		require.Equal(t, []string{"a\n", "b\n"}, r.contents())
	})
}

func TestAContainerIsWholeAfterAFailure(t *testing.T) {
	r := openFileRoll(t, "sink.serializer=avro_event", "sink.serializer.compressionCodec=snappy")
	require.NoError(t, r.commit("a"))
	r.disk.failNext = "write"
	requireFailure(t, r.commit("b"))
	require.NoError(t, r.commit("b"))
	var bodies []any
	for _, content := range r.contents() {
		decoder, err := ocf.NewDecoder(strings.NewReader(content))
		require.NoError(t, err)
		for decoder.HasNext() {
			var record map[string]any
			require.NoError(t, decoder.Decode(&record))
			bodies = append(bodies, record["body"])
		}
		require.NoError(t, decoder.Error())
	}
	require.Equal(t, []any{[]byte("a"), []byte("b")}, bodies)
}

func TestCloseTakesBackWhatIsNotCommitted(t *testing.T) {
	r := openFileRoll(t)
	require.NoError(t, errors.Join(r.commit("a"), r.write(strings.Repeat("b", 2*fileBufferSize)), r.Close(context.Background())))
	require.Equal(t, []string{"a\n"}, r.contents())
	require.NoError(t, errors.Join(r.Open(t.Context()), r.commit("b")))
	require.Equal(t, []string{"a\n", "b\n"}, r.contents())
}

func TestAFileDisturbedByAnotherProgramIsLeftForANewOne(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let an open file be moved or deleted")
	}
	for name, tc := range map[string]struct {
		disturb func(path string) error
		left    []string
	}{
		"deleted":           {os.Remove, nil},
		"directory deleted": {func(path string) error { return os.RemoveAll(filepath.Dir(path)) }, nil},
		"moved":             {func(path string) error { return os.Rename(path, path+".done") }, []string{"a\n"}},
		"truncated":         {func(path string) error { return os.Truncate(path, 0) }, []string{""}},
		"replaced": {func(path string) error {
			return errors.Join(os.Remove(path), os.WriteFile(path, []byte("theirs"), 0o600))
		}, []string{"theirs"}},
	} {
		t.Run(name+" between transactions", func(t *testing.T) {
			r := openFileRoll(t)
			require.NoError(t, r.commit("a"))
			require.NoError(t, tc.disturb(r.Sink.(*fileRoll).file.path))
			require.NoError(t, r.commit("b"))
			require.Equal(t, append(tc.left, "b\n"), r.contents())
			require.Contains(t, r.log.String(), "level=WARN")
		})
		t.Run(name+" inside one", func(t *testing.T) {
			r := openFileRoll(t)
			require.NoError(t, errors.Join(r.commit("a"), r.write("b")))
			require.NoError(t, tc.disturb(r.Sink.(*fileRoll).file.path))
			requireFailure(t, r.sync())
			require.NoError(t, r.commit("b"))
			require.Equal(t, append(tc.left, "b\n"), r.contents())
		})
	}
}

// picky is a serializer with a header, and events that it cannot write.
type picky struct {
	component.NoKeys
	w io.Writer
}

func (picky) NewEncoder(w io.Writer) (component.Encoder, error) {
	_, err := io.WriteString(w, "head:")
	return picky{w: w}, err
}

func (p picky) Encode(e *event.Event) error {
	if string(e.Body) == "refused" {
		return errors.New("refused")
	}
	if err := map[string]error{"unfit": component.ErrUnfit, "not yet": component.ErrNotYet, "new": component.ErrNewFile}[string(e.Body)]; err != nil {
		return err
	}
	_, err := p.w.Write(e.Body)
	if string(e.Body) == "panic" {
		panic("serializer")
	}
	return err
}

func (picky) Flush() error { return nil }

func TestAChangeOfAvroSchemaBeginsANewFile(t *testing.T) {
	r := openFileRoll(t, "sink.serializer=avro_record")
	record := func(schema, body string) event.Event {
		return event.NewText(body, map[string]string{"flume.avro.schema.literal": schema})
	}
	requireRefusal(t, 3, r.writeBatch(t.Context(), []event.Event{
		record(`"long"`, "\x02"), record(`"long"`, "\x04"), record(`"string"`, "\x02a"), record(`"string"`, "\x7f"),
	}))
	require.NoError(t, r.sync())
	var files [][]any
	for _, content := range r.contents() {
		decoder, err := ocf.NewDecoder(strings.NewReader(content))
		require.NoError(t, err)
		var values []any
		for decoder.HasNext() {
			var value any
			require.NoError(t, decoder.Decode(&value))
			values = append(values, value)
		}
		files = append(files, values)
	}
	require.Equal(t, [][]any{{int64(1), int64(2)}, {"a"}}, files)
}

func TestAFailureTakesBackTheFilesThatItsTransactionEnded(t *testing.T) {
	r := openFileRoll(t, "sink.serializer=avro_record", "sink.serializer.schemaURL=file:/no/such/schema")
	record := func(schema string) event.Event {
		return event.NewText("\x02", map[string]string{"flume.avro.schema.literal": schema})
	}
	require.NoError(t, errors.Join(r.writeBatch(t.Context(), []event.Event{record(`"long"`)}), r.sync()))
	committed := r.files()

	batch := []event.Event{record(`"long"`), record(`"int"`), record(`"long"`), event.NewText("\x02", nil)}
	for range 5 {
		require.ErrorIs(t, r.writeBatch(t.Context(), batch), component.ErrNotYet)
	}
	require.Equal(t, committed, r.files())

	require.NoError(t, errors.Join(r.writeBatch(t.Context(), batch[:3]), r.sync(), r.Close(t.Context())))
	require.Len(t, r.files(), 4)
}

func TestASerializersVerdictsAreToldApart(t *testing.T) {
	r := openFileRoll(t, "sink.serializer=picky")
	requireRefusal(t, 1, r.write("a", "unfit"))
	requireRefusal(t, 1, r.write("b", "new")) // not even a new file takes it
	require.NoError(t, r.sync())

	err := r.write("c", "not yet")
	require.ErrorIs(t, err, component.ErrNotYet)
	require.NotErrorAs(t, err, new(*refusalError))
	require.Equal(t, []string{"head:ab"}, r.contents())
}

func TestAnEventThatTheSerializerRefusesIsBad(t *testing.T) {
	r := openFileRoll(t, "sink.serializer=picky")
	requireRefusal(t, 0, r.write("refused"))
	require.NoError(t, r.sync())
	require.Empty(t, r.files())
	requireRefusal(t, 1, r.write("a", "refused", "b"))
	require.NoError(t, r.sync())
	require.Panics(t, func() { _ = r.write("c", "panic") })
	require.NoError(t, r.Close(context.Background()))
	require.Equal(t, []string{"head:ab"}, r.contents())
}

func TestEventsWithoutBytesLeaveNoFile(t *testing.T) {
	r := openFileRoll(t, "sink.serializer.appendNewline=false")
	require.NoError(t, r.commit(""))
	require.Empty(t, r.files())
}

func TestFileRollIsCheckedWithoutTouchingTheDisk(t *testing.T) {
	directory := filepath.Join(t.TempDir(), "%Y")
	for settings, want := range map[string][]string{
		"":                                    nil,
		"sink.directory=":                     {"sink.directory"},
		"sink.pathManager.prefix=../":         {"sink.pathManager.prefix"},
		`sink.pathManager.prefix=..\\`:        {"sink.pathManager.prefix"},
		"sink.pathManager.extension=/../../x": {"sink.pathManager.extension"},
		"sink.pathManager=com.example.Paths":  {"sink.pathManager"},
		"sink.serializer=csv":                 {"sink.serializer"},
		"sink.serializer.appendNewline=no":    {"sink.serializer.appendNewline"},
	} {
		r := newRig(t, "file_roll")
		require.Equal(t, want, faultyKeys(t, r.check(set("sink.directory", directory), settings)), settings)
		if want == nil {
			require.Equal(t, []string{"sink.directory"}, r.warnedKeys(), "for the escape")
		}
	}
	require.NoDirExists(t, directory)
}

func TestADirectoryThatCannotBeMadeFailsTheOpen(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	r := newRig(t, "file_roll")
	require.NoError(t, r.check(set("sink.directory", file)))
	require.ErrorContains(t, r.Open(t.Context()), file)
}

func BenchmarkFileRoll(b *testing.B) {
	batch := slices.Repeat([]event.Event{event.New(make([]byte, 100), map[string]string{"host": "web-1"})}, defaultBatchSize)
	for _, format := range []string{"text", "header_and_text", "avro_event"} {
		for _, batches := range []int{1, 100} {
			b.Run(fmt.Sprintf("%s/%d events a sync", format, batches*len(batch)), func(b *testing.B) {
				r := fileRig{rig: newRig(b, "file_roll").open(set("sink.directory", b.TempDir()), "sink.serializer="+format)}
				b.ReportAllocs()
				for b.Loop() {
					for range batches {
						require.NoError(b, r.writeBatch(b.Context(), batch))
					}
					require.NoError(b, r.sync())
				}
				b.ReportMetric(float64(b.N*batches*len(batch))/b.Elapsed().Seconds(), "events/s")
			})
		}
	}
}
