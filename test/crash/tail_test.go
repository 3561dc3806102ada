//go:build unix

package crash_test

import (
	"compress/gzip"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/event"
	"example.com/millrace/testserver"
)

var (
	tailRounds = flag.Int("tail-rounds", 4, "times that the agent is restarted while files are rotated")
	logrotate  = flag.String("logrotate", "", "path of a logrotate program, to rotate the files in place of the test")
)

type rotation int

const (
	byRename rotation = iota
	byCopy
	byDeletion
	byCompression
	rotations
)

const tailedFiles = 16

func TestTailedLinesArriveExactlyOnceAcrossRotationsAndStops(t *testing.T) {
	t.Parallel()
	rotateAndRestart(t, false)
}

func TestTailedLinesArriveAtLeastOnceAcrossRotationsAndKills(t *testing.T) {
	t.Parallel()
	rotateAndRestart(t, true)
}

func rotateAndRestart(t *testing.T, kill bool) {
	t.Helper()
	dir, got := t.TempDir(), &tally{}
	logs := filepath.Join(dir, "logs")
	require.NoError(t, os.MkdirAll(filepath.Join(logs, "more"), 0o700))
	channel := "agent.channels.held.type = memory\nagent.channels.held.capacity = 10000\n"
	if kill {
		channel = (&siege{dir: dir}).channelKeys()
	}
	next := testserver.New(t, testserver.WithHandler(got), testserver.WithLogger(quiet))
	keys := channel + rpcSinkKeys(t, next) + fmt.Sprintf(`
agent.sources = in tail
agent.sources.tail.type = TAILDIR
agent.sources.tail.channels = held
agent.sources.tail.positionFile = %s/positions.json
agent.sources.tail.writePosInterval = 50
agent.sources.tail.filegroups = wide narrow
agent.sources.tail.filegroups.wide = %[2]s/**/wide.*
agent.sources.tail.filegroups.narrow = %[2]s/narrow[0-9]+[.]log
`, dir, logs)

	writing, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	writers := make([]*logWriter, tailedFiles)
	for i := range writers {
		w := &logWriter{stream: i, how: rotation(i) % rotations, got: got, random: rand.New(rand.NewPCG(*seed, uint64(i)+1))}
		// Each kind of rotation has a log of each kind.
		w.path = filepath.Join(logs, fmt.Sprintf([]string{"wide%d.log", "narrow%d.log", "more/wide%d.log", "../target%d"}[i/int(rotations)], i))
		if filepath.Dir(w.path) == dir {
			require.NoError(t, os.Symlink(w.path, filepath.Join(logs, fmt.Sprintf("narrow%d.log", i))))
		}
		writers[i] = w
		running.Go(func() { assert.NoError(t, w.run(writing)) })
	}

	random := rand.New(rand.NewPCG(*seed, 0))
	for range *tailRounds {
		goal := got.total() + 2000 + random.IntN(20000)
		agent := launch(t, dir, keys)
		require.NoError(t, agentproc.Poll(t.Context(), func() (bool, error) { return got.total() >= goal, nil }), agent.Log())
		if kill {
			require.NoError(t, agent.Kill())
		} else {
			require.NoError(t, agent.Stop(t.Context()))
		}
	}
	stop()
	running.Wait()

	agent := launch(t, dir, keys)
	connect(t, agent)
	var lost error
	if agentproc.Poll(t.Context(), func() (bool, error) { lost = got.lacks(writers); return lost == nil, nil }) != nil {
		require.NoError(t, lost, agent.Log())
	}
	require.NoError(t, agent.Stop(t.Context()))

	var written, rotated, doomed int
	for _, w := range writers {
		written, rotated, doomed = written+w.next, rotated+w.rotated, doomed+len(w.doomed)
	}
	t.Logf("%d lines, %d rotations, %d restarts: %d repeated, %d lost of the %d that were exposed to a truncation",
		written, rotated, *tailRounds, got.repeats, written-got.total(), doomed)
	require.NotZero(t, rotated)
	require.Empty(t, got.foreign, "lines that were never written")
	if !kill {
		require.Zero(t, got.repeats, "lines that came twice, such as %q", got.repeated)
	}
}

func tailedLine(stream, n int) string {
	return fmt.Sprintf("%d %d %s.", stream, n, strings.Repeat("é", 20+n%40))
}

// A logWriter writes numbered lines to one file, and rotates it.
type logWriter struct {
	stream int
	path   string
	how    rotation
	got    *tally
	random *rand.Rand

	file    *os.File
	next    int
	rotated int
	doomed  map[int]bool // lines written between a copy and its truncation
}

func (w *logWriter) run(ctx context.Context) error {
	w.doomed = map[int]bool{}
	if err := w.reopen(); err != nil {
		return err
	}
	defer func() { _ = w.file.Close() }() // its writes were checked
	for ctx.Err() == nil {
		first := w.next
		if err := w.write(50 + w.random.IntN(1000)); err != nil {
			return err
		}
		// Nothing can find a file that is deleted while the agent is down, so those wait
		// to be read. The others wait for the first start, and to keep the backlog finite.
		needed := max(0, first-5000)
		if w.how == byDeletion {
			needed = w.next - 1
		}
		err := agentproc.Poll(ctx, func() (bool, error) { return w.doomed[needed] || w.got.has(w.stream, needed), nil })
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			return fmt.Errorf("waiting for line %d of %s: %w", needed, w.path, err)
		}
		if err := w.rotate(); err != nil {
			return err
		}
		w.rotated++
	}
	return nil
}

func (w *logWriter) reopen() (err error) {
	if w.file != nil {
		_ = w.file.Close() // its writes were checked
	}
	w.file, err = os.OpenFile(w.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return err
}

// write adds lines, in writes that end anywhere in a line.
func (w *logWriter) write(count int) error {
	var text []byte
	for range count {
		text = append(append(text, tailedLine(w.stream, w.next)...), '\n')
		w.next++
	}
	for len(text) > 0 {
		n, err := w.file.Write(text[:min(len(text), 1+w.random.IntN(8192))])
		if err != nil {
			return err
		}
		text = text[n:]
	}
	return nil
}

func (w *logWriter) rotate() error {
	rotated := w.path + "." + strconv.Itoa(w.rotated)
	switch {
	case w.how == byDeletion:
		return errors.Join(os.Remove(w.path), w.reopen())
	case w.how == byRename && *logrotate != "":
		return errors.Join(w.runLogrotate("create"), w.write(10), w.reopen())
	case w.how == byRename:
		return errors.Join(os.Rename(w.path, rotated), w.write(10), w.reopen())
	case w.how == byCompression:
		return errors.Join(os.Rename(w.path, rotated), w.reopen(), gzipFile(rotated))
	case *logrotate != "":
		return w.runLogrotate("copytruncate")
	}
	text, err := os.ReadFile(w.path)
	late := w.random.IntN(3)
	for i := range late {
		w.doomed[w.next+i] = true
	}
	return errors.Join(err, os.WriteFile(rotated, text, 0o600), w.write(late), w.file.Truncate(0))
}

func gzipFile(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	archive, err := os.Create(path + ".gz")
	if err != nil {
		return err
	}
	w := gzip.NewWriter(archive)
	_, err = w.Write(text)
	return errors.Join(err, w.Close(), archive.Close(), os.Remove(path))
}

// runLogrotate also shifts every earlier rotation to its next number.
func (w *logWriter) runLogrotate(directive string) error {
	conf := filepath.Join(filepath.Dir(w.path), fmt.Sprint("rotate", w.stream, ".conf"))
	if err := os.WriteFile(conf, fmt.Appendf(nil, "%s {\nrotate %d\n%s\n}\n", w.path, w.rotated+2, directive), 0o600); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if out, err := exec.CommandContext(ctx, *logrotate, "--force", "--state", conf+".state", conf).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// A tally records which lines have arrived.
type tally struct {
	mu       sync.Mutex
	seen     [tailedFiles]map[int]bool
	distinct int
	repeats  int
	repeated string // the first
	foreign  []string
}

func (l *tally) HandleEvents(_ context.Context, events []event.Event) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range events {
		line := string(e.Body)
		var stream, n int
		if _, err := fmt.Sscan(line, &stream, &n); err != nil || stream >= tailedFiles || line != tailedLine(stream, n) {
			l.foreign = append(l.foreign, line)
			continue
		}
		if l.seen[stream] == nil {
			l.seen[stream] = map[int]bool{}
		}
		if !l.seen[stream][n] {
			l.seen[stream][n] = true
			l.distinct++
		} else if l.repeats++; l.repeats == 1 {
			l.repeated = line
		}
	}
	return nil
}

func (l *tally) total() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.distinct
}

func (l *tally) has(stream, n int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.seen[stream][n]
}

func (l *tally) lacks(writers []*logWriter) error {
	for _, w := range writers {
		for n := range w.next {
			if !w.doomed[n] && !l.has(w.stream, n) {
				return fmt.Errorf("line %d of %s never arrived", n, w.path)
			}
		}
	}
	return nil
}
