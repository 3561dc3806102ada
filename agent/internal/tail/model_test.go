package tail

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/fdbudget"
)

// A modelLine is what the model knows of one line that was written.
type modelLine struct {
	text     string
	log      *modelLog
	arrivals int  // in batches that were acknowledged
	settled  bool // a saved position is past it
	repeats  int  // the kills and discards that came before that

	observed  bool // the follower has seen it on disk
	recorded  bool // and has saved since
	destroyed bool // it is in no file any more
	pinned    bool // but the follower has that file open
}

// A generation is one rotated file.
type generation struct {
	name  string
	lines []*modelLine
}

// A modelLog is a log and its logrotate, which makes one system call at a time.
type modelLog struct {
	name       string
	dated      bool // its rotations get a date, and are not renamed again
	live       []*modelLine
	unfinished string        // the rest of its last line
	rotated    []*generation // the newest first
	rotations  int
	steps      []func() // the rest of the rotation in progress
	unmounted  bool
}

type heldBatch struct {
	lines []*modelLine
	done  func(error)
}

// A model writes logs, disturbs the follower, and knows what must arrive.
type model struct {
	*rig
	rt      *rapid.T
	logs    []*modelLog
	lines   map[string]*modelLine
	batches []heldBatch
	listing *listing // of a scan that has begun
	spare   bool     // there are descriptors for every file
	kills   int      // each may make the follower report a loss again
}

func (m *model) draw(least, most int, label string) int {
	return rapid.IntRange(least, most).Draw(m.rt, label)
}

func (m *model) newLines(l *modelLog, count int) (text string) {
	for range count {
		n := len(m.lines)
		line := &modelLine{text: fmt.Sprintf("%04d %s %s", n, l.name, strings.Repeat(".", n*7%90)), log: l}
		m.lines[line.text], l.live = line, append(l.live, line)
		text += line.text + "\n"
	}
	return text
}

func (m *model) finishLine(l *modelLog) {
	m.add(l.name, l.unfinished)
	l.unfinished = ""
}

func (m *model) writeLines(l *modelLog) {
	text := l.unfinished + m.newLines(l, m.draw(1, 30, "lines"))
	cut := len(text) - m.draw(0, 1, "unfinished")*5
	m.add(l.name, text[:cut])
	l.unfinished = text[cut:]
}

func (l *modelLog) then(steps ...func()) { l.steps = append(l.steps, steps...) }

// planShift frees a name for the next rotation, and returns it.
func (m *model) planShift(l *modelLog) string {
	m.finishLine(l)
	l.rotations++
	if l.dated {
		return fmt.Sprintf("%s.20270102-%06d", l.name, l.rotations)
	}
	for i, g := range slices.Backward(l.rotated) {
		l.then(func() {
			next := fmt.Sprint(l.name, ".", i+2, strings.TrimPrefix(g.name, uncompressed(g.name)))
			m.rename(g.name, next)
			g.name = next
		})
	}
	return l.name + ".1"
}

func (l *modelLog) retire(name string, lines []*modelLine) {
	l.rotated, l.live = slices.Insert(l.rotated, 0, &generation{name, lines}), nil
}

func (m *model) planRename(l *modelLog) {
	name, late := m.planShift(l), m.draw(0, 2, "late lines")
	l.then(func() { m.rename(l.name, name) }, func() { m.add(l.name, "") }, func() {
		m.add(name, m.newLines(l, late))
		l.retire(name, l.live)
	})
}

// planWrite writes a file in parts, as cp and gzip do.
func (m *model) planWrite(l *modelLog, name, text string) {
	cut := m.draw(0, len(text), "first part")
	for _, part := range []string{"", text[:cut], text[cut:]} {
		l.then(func() { m.add(name, part) })
	}
}

func (m *model) planCopy(l *modelLog) {
	name, copied, late := m.planShift(l), l.live, m.draw(0, 2, "late lines")
	m.planWrite(l, name, m.content(l.name))
	l.then(func() { m.add(l.name, m.newLines(l, late)) }, func() {
		m.write(l.name, "")
		destroy(l.live[len(copied):], false)
		l.retire(name, copied)
	})
}

func (m *model) planCompression(l *modelLog) {
	i := slices.IndexFunc(l.rotated, func(g *generation) bool { return g.name == uncompressed(g.name) })
	if i < 0 {
		return
	}
	g := l.rotated[i]
	m.planWrite(l, g.name+".gz", gzipped(m.content(g.name)))
	l.then(func() {
		m.remove(g.name)
		g.name += ".gz"
	})
}

func destroy(lines []*modelLine, pinned bool) {
	for _, line := range lines {
		line.destroyed, line.pinned = true, pinned
	}
}

func (m *model) deleteOldest(l *modelLog) {
	if last := len(l.rotated) - 1; last >= 0 {
		m.remove(l.rotated[last].name)
		destroy(l.rotated[last].lines, false)
		l.rotated = l.rotated[:last]
	}
}

func (m *model) deleteLive(l *modelLog) {
	m.finishLine(l)
	if m.t != nil {
		m.observe()
	}
	m.remove(l.name)
	destroy(l.live, m.t != nil && m.spare)
	l.live = nil
	l.then(func() { m.add(l.name, "") })
}

func (m *model) truncate(l *modelLog) {
	m.write(l.name, "")
	destroy(l.live, false)
	l.live, l.unfinished = nil, ""
}

// toggleMount takes the directory of l away, or brings it back.
func (m *model) toggleMount(l *modelLog) {
	dir := filepath.Dir(l.name)
	if l.unmounted {
		m.rename(dir+".away", dir)
	} else {
		m.finishLine(l)
		m.rename(dir, dir+".away")
	}
	l.unmounted = !l.unmounted
}

func (m *model) changeDisk() {
	l := m.logs[m.draw(0, len(m.logs)-1, "log")]
	if l.unmounted {
		m.toggleMount(l)
		return
	}
	if len(l.steps) > 0 {
		m.step(l, m.draw(1, 5, "calls"))
		return
	}
	changes := map[string]func(*modelLog){
		"write": m.writeLines, "write more": m.writeLines, "write again": m.writeLines, "write on": m.writeLines,
		"rename": m.planRename, "copy and truncate": m.planCopy, "compress": m.planCompression,
		"delete the oldest": m.deleteOldest, "delete": m.deleteLive, "truncate": m.truncate,
	}
	if strings.HasPrefix(l.name, "mount") {
		changes["unmount"] = m.toggleMount
	}
	choose(m, changes)(l)
}

// choose picks an action, by a name that a failure's report shows.
func choose[T any](m *model, actions map[string]T) T {
	return actions[rapid.SampledFrom(slices.Sorted(maps.Keys(actions))).Draw(m.rt, "action")]
}

func (m *model) step(l *modelLog, count int) {
	for ; count > 0 && len(l.steps) > 0; count-- {
		l.steps[0]()
		l.steps = l.steps[1:]
	}
}

// observe lets the follower see all that is on disk.
func (m *model) observe() {
	m.finishScan()
	m.look()
	for _, l := range m.logs {
		if !l.unmounted && len(l.steps) == 0 && l.unfinished == "" {
			for _, line := range l.live {
				line.observed = true
			}
		}
	}
}

// halfScan lets the disk change between a listing and its use.
func (m *model) halfScan() {
	if m.listing == nil {
		m.listing = m.t.listAndWatch()
	} else {
		m.finishScan()
	}
}

func (m *model) finishScan() {
	if m.listing != nil {
		m.t.reconcile(m.listing)
		m.t.identify()
		m.listing = nil
	}
}

func (m *model) hold(b Batch) error {
	held := heldBatch{done: b.Done}
	for _, record := range b.Records {
		line := m.lines[string(record.Body)]
		if line == nil {
			m.rt.Fatalf("%q was never written\n%s", record.Body, m.log.String())
		}
		held.lines = append(held.lines, line)
	}
	m.batches = append(m.batches, held)
	return nil
}

func refuse(Batch) error { return errors.New("the channel is full") }

func (m *model) takeTurn(deliver Deliver) bool {
	s := m.t.nextInQueue()
	if s != nil {
		_, _ = m.t.turn(m.Context(), s, deliver, false) // the only error is refuse's
	}
	return s != nil
}

func (m *model) acknowledge(i int) {
	for _, line := range m.batches[i].lines {
		line.arrivals++
		if line.arrivals > 1+line.repeats {
			m.rt.Fatalf("%q came twice\n%s", line.text, m.log.String())
		}
	}
	m.batches[i].done(nil)
	m.batches = slices.Delete(m.batches, i, i+1)
}

func (m *model) acknowledgeAll() {
	for len(m.batches) > 0 {
		m.acknowledge(0)
	}
}

// allowRepeats is for when the follower goes back to a safe position.
func (m *model) allowRepeats() {
	for _, line := range m.lines {
		if line.arrivals > 0 && !line.settled {
			line.repeats++
		}
	}
	for _, b := range m.batches {
		for _, line := range b.lines {
			line.repeats++
		}
	}
}

func (m *model) saved() {
	for _, line := range m.lines {
		line.recorded = line.observed
		line.settled = line.settled || line.arrivals > 0 && line.repeats == 0 && len(m.batches) == 0
	}
}

func (m *model) unpin() {
	for _, line := range m.lines {
		line.pinned, line.observed = false, line.recorded
	}
}

func (m *model) discard() {
	if len(m.batches) == 0 {
		return
	}
	m.allowRepeats()
	i := m.draw(0, len(m.batches)-1, "batch")
	m.batches[i].done(component.ErrDiscarded)
	m.batches = slices.Delete(m.batches, i, i+1)
	// Until the earlier batches finish, the follower reads on, and then goes back.
	m.acknowledgeAll()
	m.t.collectAcks()
}

func (m *model) stopInOrder() {
	m.finishScan()
	m.t.drainUnnamed(m.Context(), m.hold)
	m.acknowledgeAll()
	m.reload()
	m.exit(m.previous)
	m.previous = nil
	m.saved()
	m.unpin()
}

func (m *model) restartSource() {
	m.finishScan()
	m.t.drainUnnamed(m.Context(), refuse)
	m.reload()
	m.open()
}

func (m *model) killProcess() {
	m.kill()
	m.kills++
	m.allowRepeats()
	m.batches, m.listing = nil, nil
	m.unpin()
}

func (m *model) wait() {
	if !slices.ContainsFunc(m.logs, func(l *modelLog) bool { return len(l.steps) > 0 }) {
		m.observe()
		m.pass(time.Duration(m.draw(1, 700, "seconds")) * time.Second / 2)
	}
}

func (m *model) driveFollower() {
	if m.t == nil {
		if m.draw(0, 2, "start") == 0 {
			m.open()
			m.saved()
		}
		return
	}
	turn := func() { m.takeTurn(m.hold) }
	choose(m, map[string]func(){
		"turn": turn, "another turn": turn, "a third turn": turn, "a fourth turn": turn,
		"refused turn": func() { m.takeTurn(refuse) },
		"observe":      m.observe, "half a scan": m.halfScan, "half a scan again": m.halfScan, "tick": m.tick, "wait": m.wait,
		"inspect":         func() { m.t.inspectNext(m.Context()) },
		"acknowledge all": m.acknowledgeAll, "acknowledge one": m.acknowledgeOne, "discard": m.discard,
		"save": m.save, "restart": m.restartSource, "stop": m.stopInOrder, "kill": m.killProcess,
	})()
}

func (m *model) tick() {
	if m.listing == nil { // the scanner does both
		m.t.tick(true)
	}
}

func (m *model) acknowledgeOne() {
	if len(m.batches) > 0 {
		m.acknowledge(m.draw(0, len(m.batches)-1, "batch"))
	}
}

func (m *model) save() {
	require.NoError(m.rt, m.t.save())
	m.saved()
}

// String describes the disk and the streams, for a failure's report.
func (m *model) String() string {
	var all []string
	for _, l := range m.logs {
		paths, _ := filepath.Glob(m.path(l.name + "*")) // the pattern is valid
		for _, path := range paths {
			e, _ := statEntry(path) // it has just been listed
			all = append(all, fmt.Sprintf("%s#%d=%d", filepath.Base(path), e.id.Inode%1000, e.stat.Size))
		}
	}
	if m.t != nil {
		for _, s := range slices.SortedFunc(maps.Keys(m.t.streams), func(a, b *stream) int { return cmp.Compare(a.serial, b.serial) }) {
			all = append(all, fmt.Sprintf("[%d %s#%d %d/%d/%d %s]", s.serial, filepath.Base(s.path), s.id.Inode%1000, s.safe.Pos, s.read.Pos, s.seen.Pos, s.absence))
		}
	}
	return strings.Join(all, " ")
}

// finish ends the rotations, and lets the follower catch up.
func (m *model) finish() {
	for _, l := range m.logs {
		if l.unmounted {
			m.toggleMount(l)
		}
		m.step(l, len(l.steps))
		if l.unfinished != "" {
			m.finishLine(l)
		}
	}
	m.open()
	for range 3 {
		for busy := true; busy; {
			m.observe()
			m.rt.Log(m)
			for more := true; more; {
				more = m.takeTurn(m.hold)
			}
			busy = len(m.batches) > 0
			m.acknowledgeAll()
		}
		m.pass(copyTimeout)
	}
}

func (m *model) check() {
	var mustCount, mayCount, counted int64
	for _, text := range slices.Sorted(maps.Keys(m.lines)) {
		line, size := m.lines[text], int64(len(text)+1)
		// A directory that is moved away is on the same device, and so looks deleted.
		if line.destroyed || strings.HasPrefix(line.log.name, "mount") {
			mayCount += size
		}
		if line.arrivals > 0 {
			continue
		}
		if !line.destroyed || line.pinned {
			m.rt.Fatalf("%q never came: %+v\n%s", text, *line, m.log.String())
		}
		if line.observed {
			mustCount += size
		}
	}
	for _, loss := range m.opts.Health.Losses() {
		counted += loss.Bytes
		require.NotEqual(m.rt, lossDamaged, loss.Reason)
	}
	require.GreaterOrEqual(m.rt, counted, mustCount, "bytes were lost in silence\n%s", m.log.String())
	require.LessOrEqual(m.rt, counted, mayCount*int64(1+m.kills), "a false alarm\n%s", m.log.String())
	require.Empty(m.rt, m.conditions())
}

// Each line arrives once, or again only after a kill or a discarded batch. One that does
// not was destroyed while the follower did not have it open, and is counted as lost if
// the follower could know of it.
//
// For a long run: go test -run TestModel -rapid.seed 2 -rapid.checks 10000
func TestModelEveryLineArrivesOnceOrIsCountedAsLost(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
		require.NoError(t, flag.Set("rapid.checks", "40"))
	}
	rapid.Check(t, func(rt *rapid.T) {
		pattern := rapid.SampledFrom([]string{wide, narrow}).Draw(rt, "pattern")
		m := &model{rig: newRig(t, pattern), rt: rt, lines: map[string]*modelLine{}, spare: rapid.Bool().Draw(rt, "descriptors")}
		defer os.RemoveAll(m.dir) //nolint:errcheck // the test's end would, but a long run must not fill the disk
		defer m.kill()
		m.opts.BatchSize, m.opts.BatchesPerTurn, m.opts.IdleTimeout = 5, 2, 2*time.Minute
		m.opts.Groups = append(m.opts.Groups, m.group("mounted", "mount", pattern))
		if !m.spare {
			m.opts.Descriptors = fdbudget.New(2)
		}
		m.logs = []*modelLog{{name: "a.log"}, {name: "pods/web/0.log", dated: true}, {name: "mount/c.log"}}
		for _, l := range m.logs {
			m.add(l.name, "")
		}
		m.link("web.log", "pods/web/0.log")
		m.logs = m.logs[m.draw(0, 2, "first log"):]
		m.logs = m.logs[:m.draw(1, len(m.logs), "logs")]
		m.open()
		for range m.draw(20, 250, "steps") {
			if rapid.Bool().Draw(rt, "disk") {
				m.changeDisk()
			} else {
				m.driveFollower()
			}
			rt.Log(m)
		}
		m.finish()
		m.check()
	})
}
