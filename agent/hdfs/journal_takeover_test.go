package hdfs

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/bucketpath"
)

// A fleet is agents that write to one directory, on a local disk that has leases.
type fleet struct {
	t      *testing.T
	dir    string
	leases sync.Map // has each file that a live writer holds open
}

type leasing struct {
	*faulty
	*fleet
}

func (l leasing) create(ctx context.Context, path string) (output, error) {
	l.leases.Store(path, true)
	return l.faulty.create(ctx, path)
}

func (leasing) list(_ context.Context, dir string) ([]string, error) {
	return filepath.Glob(dir + "/*")
}

func (l leasing) closeIfExpired(_ context.Context, path string) error {
	if _, held := l.leases.Load(path); held {
		return errLeaseHeld
	}
	return nil
}

func newFleet(t *testing.T) *fleet {
	t.Helper()
	return &fleet{t: t, dir: filepath.ToSlash(t.TempDir())}
}

// start starts an agent with an empty state directory.
func (f *fleet) start(prefix string) *harness {
	r := &harness{t: f.t, dir: f.dir, state: f.t.TempDir()}
	r.start(texts{"path": "%{b}", "filePrefix": prefix})
	r.openFS = func(string) (fileSystem, error) { return leasing{r.fs, f}, nil }
	r.reopen()
	synctest.Wait()
	return r
}

func (f *fleet) lists() []string {
	synctest.Wait()
	found, err := filepath.Glob(f.dir + "/_millrace/open-files/*")
	require.NoError(f.t, err)
	return found
}

func (f *fleet) write(name, text string) {
	file := filepath.Join(f.dir, name)
	require.NoError(f.t, os.MkdirAll(filepath.Dir(file), 0o700))
	require.NoError(f.t, os.WriteFile(file, []byte(strings.ReplaceAll(text, "DIR", f.dir)), 0o600))
}

// eventFiles leaves out the lists.
func (r *harness) eventFiles() texts {
	files := texts{}
	for name, text := range r.files() {
		if !strings.HasPrefix(name, bucketpath.RecordsDir) {
			files[name] = text
		}
	}
	return files
}

func TestADeadAgentsFilesAreFinishedOnceItsLeaseHasExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		f.write("a/java.1.tmp", "not ours")
		dead := f.start("dead")
		dead.commit("a:1", "b:2")
		dead.fs.set("write", func(_ context.Context, path string) error {
			if strings.Contains(path, "/a/") {
				dead.writer.(*appender).store.cancel()
				return errFault
			}
			return nil
		})
		require.Error(t, dead.try("a:torn"))
		dead.crash()

		heir := f.start("heir")
		time.Sleep(time.Minute)
		require.Equal(t, texts{"a/java.1.tmp": "not ours", "a/dead.00001.tmp": "1\nto", "b/dead.00001.tmp": "2\n"}, heir.eventFiles())

		f.leases.Clear()
		time.Sleep(2 * listInterval)
		require.Equal(t, texts{"a/java.1.tmp": "not ours", "a/dead.00001": "1\n", "b/dead.00001": "2\n"}, heir.files())
		require.Empty(t, heir.conditions())
		require.Empty(t, heir.losses())
	})
}

func TestAWriterThatHasLostItsLeaseCommitsNothingMore(t *testing.T) {
	for _, midWrite := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			f := newFleet(t)
			r := f.start("r")
			r.commit("1")
			list := f.lists()[0]
			claim := func(context.Context, string) error { return os.Rename(list, f.dir+"/_millrace/claimed") }
			if midWrite {
				r.fs.set("write", func(ctx context.Context, path string) error {
					if path == list {
						return nil
					}
					return claim(ctx, path)
				})
			} else {
				require.NoError(t, claim(t.Context(), ""))
			}
			require.ErrorIs(t, r.try("2"), errLeaseLost)

			r.fs.set("write", nil)
			time.Sleep(time.Second)
			r.commit("2")
			require.NoError(t, r.stop())
			require.Equal(t, texts{"r.00001": "1\n", "r.01001": "2\n"}, r.eventFiles())
			require.Empty(t, f.lists())
		})
	}
}

func TestABrokenListIsReplacedWithoutFailingACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		r := f.start("r")
		r.commit("1")
		for _, use := range []func(){func() { r.commit("2") }, func() { time.Sleep(listInterval) }} {
			broken := f.lists()[0]
			r.fs.set("write", func(_ context.Context, path string) error {
				if path == broken {
					return errFault
				}
				return nil
			})
			use()
			require.Len(t, f.lists(), 1)
			require.NotContains(t, f.lists(), broken)
		}
		r.commit("3")
		r.crash()
		f.leases.Clear()
		require.Equal(t, texts{"r.00001": "1\n2\n3\n"}, f.start("heir").eventFiles())
	})
}

func TestASinkThatMayNotKeepAListStillWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		r := f.start("r")
		r.fs.set("create", func(_ context.Context, path string) error {
			if strings.Contains(path, bucketpath.RecordsDir) {
				return fs.ErrPermission
			}
			return nil
		})
		r.commit("1")
		time.Sleep(listInterval)
		require.Contains(t, r.conditions(), conditionUnshared)

		r.fs.set("create", nil)
		time.Sleep(listInterval)
		require.Empty(t, r.conditions())
		require.Len(t, f.lists(), 1)
		r.commit("2")
	})
}

func TestAListCannotReachOutsideTheSinksPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outer := newFleet(t)
		f := &fleet{t: t, dir: outer.dir + "/logs"}
		outer.write("other", "x")
		f.write("in.tmp", "y")
		outer.write("logs/_millrace/open-files/a.jsonl", `{"version":1}
{"path":"DIR/other","final":"DIR/logs/stolen","offset":1}
{"path":"DIR/logs/../other","final":"DIR/logs/stolen","offset":1}
{"path":"DIR/logs/in.tmp","final":"DIR/escaped","offset":1}
`)
		require.Equal(t, texts{"in.tmp": "y"}, f.start("r").files())
	})
}

func TestAListOfANewerVersionIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		f.write("_millrace/open-files/a.jsonl", `{"version":2}`+"\n")
		require.Contains(t, f.start("r").conditions(), conditionUnshared)
		require.Equal(t, []string{filepath.FromSlash(f.dir + "/_millrace/open-files/a.jsonl")}, f.lists())
	})
}
