package spool

import (
	"testing"
	"testing/synctest"
)

// newHalfReadRig has read the first of the two lines in the file a, and is still open.
func newHalfReadRig(t *testing.T, configure func(*rig)) *rig {
	t.Helper()
	r := newRig(t)
	configure(r)
	r.write("a", "1\n2\n")
	r.stopAfter(1)
	r.expect(Backlog{}, "1")
	return r
}

func TestARenamedReaderResumes(t *testing.T) {
	for name, configure := range map[string]func(*rig){
		"by default":         func(*rig) {},
		"with markers":       func(r *rig) { r.Markers = true },
		"a tracker far away": func(r *rig) { r.TrackerDir = t.TempDir() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newHalfReadRig(t, configure)
			r.close()
			r.Reader = "r 9"
			r.expect(Backlog{}, "2")
		})
	}
}

func TestAPositionThatWasTakenOverIsNotAppliedToALaterFile(t *testing.T) {
	r := newHalfReadRig(t, func(*rig) {})
	r.close()
	r.Reader = "r9"
	r.drain()
	r.close()
	r.write("a", "1\n2\n")
	r.expect(Backlog{}, "1", "2")
}

func TestARenamedReaderKeepsWatchingFinishedFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.Delete = true
		r.hideWriters()
		_, write := r.writeSlowly("a")
		write("1\n")
		r.expectSoon("1")
		r.close()
		r.Reader = "r9"
		write("2\n")
		r.expectSoon("2")
		r.close()
		r.Reader = "r1"
		write("3\n")
		r.expectSoon("3")
	})
}

func TestThePositionOfARunningReaderIsNotTakenOver(t *testing.T) {
	r := newHalfReadRig(t, func(*rig) {})
	r.close()
	r.open()
	other := newRig(t)
	other.Dir, other.Reader = r.Dir, "r2"
	other.expect(Backlog{}, "1", "2")
}

func TestAStoppedReaderKeepsThePositionsThatOnlyItCanUse(t *testing.T) {
	for name, differ := range map[string]func(*rig){
		"other files":       func(other *rig) { other.Include = func(name string) bool { return name != "a" } },
		"other markers":     func(other *rig) { other.Suffix = ".SENT" },
		"another directory": func(other *rig) { other.Dir = t.TempDir() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newHalfReadRig(t, func(r *rig) { r.Markers, r.TrackerDir = true, t.TempDir() })
			r.close()
			other := newRig(t)
			other.Config = r.Config
			other.Reader = "r2"
			differ(other)
			other.open()
			r.expect(Backlog{}, "2")
		})
	}
}
