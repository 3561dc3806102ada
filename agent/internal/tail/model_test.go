package tail

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// A rotator writes numbered lines to one log, and rotates it as logrotate does, a
// system call at a time.
type rotator struct {
	*rig
	name    string
	written []string
	kept    int
	steps   []func() // the rest of the rotation in hand
}

func (w *rotator) append(count int) {
	var text strings.Builder
	for range count {
		w.written = append(w.written, fmt.Sprintf("%s %d %s", w.name, len(w.written), strings.Repeat(".", 80)))
		text.WriteString(w.written[len(w.written)-1] + "\n")
	}
	w.add(w.name, text.String())
}

func (w *rotator) numbered(n int) string { return fmt.Sprint(w.name, ".", n) }

func (w *rotator) shift() {
	for n := w.kept; n > 0; n-- {
		w.steps = append(w.steps, func() { w.rename(w.numbered(n), w.numbered(n+1)) })
	}
	w.kept++
}

func (w *rotator) planRename() {
	w.shift()
	w.steps = append(w.steps, func() { w.rename(w.name, w.numbered(1)) }, func() { w.add(w.name, "") })
}

func (w *rotator) planCopy(firstPart int) {
	w.shift()
	text := w.content(w.name)
	firstPart = min(firstPart, len(text))
	for _, part := range []string{"", text[:firstPart], text[firstPart:]} {
		w.steps = append(w.steps, func() { w.add(w.numbered(1), part) })
	}
	w.steps = append(w.steps, func() { require.NoError(w, os.Truncate(w.path(w.name), 0)) })
}

func (w *rotator) step(count int) {
	for ; count > 0 && len(w.steps) > 0; count-- {
		w.steps[0]()
		w.steps = w.steps[1:]
	}
}

// Scans, turns and clean stops come between any two calls of a rotation. A third
// log is deleted again and again, so that its inodes go to the others' files.
func TestEveryInterleavingOfRotationsAndStopsDeliversEachLineOnce(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
		require.NoError(t, flag.Set("rapid.checks", "25"))
	}
	rapid.Check(t, func(rt *rapid.T) {
		r := newRig(t, rapid.SampledFrom([]string{wide, narrow}).Draw(rt, "pattern"))
		defer r.kill()
		r.opts.BatchSize, r.opts.BatchesPerTurn = 5, 2
		logs := []*rotator{{rig: r, name: "a.log"}, {rig: r, name: "b.log"}}
		brief := &rotator{rig: r, name: "c.log"}
		for _, w := range append(logs, brief) {
			w.append(0)
		}
		r.openLater()
		var got []string
		for range rapid.IntRange(20, 120).Draw(rt, "steps") {
			w := logs[rapid.IntRange(0, 1).Draw(rt, "log")]
			switch action := rapid.SampledFrom([]string{"log", "log", "log", "log", "scan", "turn", "turn", "stop or start", "delete"}).Draw(rt, "action"); {
			case action == "log" && len(w.steps) > 0:
				w.step(rapid.IntRange(1, 4).Draw(rt, "calls"))
			case action == "log":
				w.append(rapid.IntRange(0, 30).Draw(rt, "lines"))
				switch rapid.SampledFrom([]string{"none", "copy", "rename"}).Draw(rt, "rotation") {
				case "copy":
					w.planCopy(rapid.IntRange(0, 2000).Draw(rt, "part"))
				case "rename":
					w.planRename()
				}
			case action == "stop or start" && r.t == nil:
				r.open()
			case action == "stop or start":
				r.stop()
			case action == "delete" && r.t != nil:
				r.t.catchUp()
				brief.append(15)
				got = append(got, r.read()...)
			case action == "delete":
				if unread := slices.ContainsFunc(brief.written, func(line string) bool { return !slices.Contains(got, line) }); !unread {
					r.remove(brief.name)
					w.step(w.kept + 1)
					brief.append(0)
				}
			case action == "scan" && r.t != nil:
				r.t.revisit(time.Now())
				r.t.catchUp()
				r.t.scan()
			case r.t != nil && len(r.t.queue) > 0:
				r.t.catchUp()
				r.turn()
			}
		}
		for _, w := range logs {
			w.step(len(w.steps))
		}
		r.open()
		r.t.catchUp()
		got = slices.Concat(got, r.read(), r.read())
		r.pass(longestCopy)
		got = append(got, r.read()...)
		require.Equal(rt, sorted(slices.Concat(logs[0].written, logs[1].written, brief.written)), sorted(got))
	})
}
