package tail

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/containerlog"
	"example.com/millrace/agent/internal/javaregex"
)

// A pod writes and rotates 0.log as a runtime and the kubelet do.
type pod struct {
	*rig
	written time.Time
	rotated []string // the oldest first
}

func newPod(t *testing.T, recordStart string) *pod {
	t.Helper()
	r := newRig(t, `\d+\.log`)
	r.opts.ContainerLogs, r.opts.PartialTimeout = true, 10*time.Second
	if recordStart != "" {
		pattern, err := javaregex.Compile(recordStart)
		require.NoError(t, err)
		r.opts.Multiline = Multiline{Pattern: pattern, Starts: true, Timeout: time.Second}
	}
	return &pod{rig: r, written: time.Now().Add(-time.Hour).UTC()}
}

// emit writes entries such as "stdout F text".
func (p *pod) emit(entries ...string) {
	for _, entry := range entries {
		p.written = p.written.Add(time.Microsecond)
		p.add("0.log", p.written.Format(time.RFC3339Nano)+" "+entry+"\n")
	}
}

func (p *pod) rotate() {
	if n := len(p.rotated); n > 0 {
		p.compress(p.rotated[n-1])
	}
	p.rotated = append(p.rotated, fmt.Sprintf("0.log.20270101-%06d", len(p.rotated)))
	p.rename("0.log", p.rotated[len(p.rotated)-1])
	p.write("0.log", "")
}

// read goes on while one generation waits for another.
func (p *pod) read() (bodies []string) {
	for range len(p.rotated) + 1 {
		bodies = append(bodies, p.rig.read()...)
	}
	return bodies
}

func TestAContainersLineIsJoinedAcrossRotationsAndRestarts(t *testing.T) {
	for name, pause := range map[string]func(*pod) []string{
		"running":  (*pod).read,
		"absent":   func(*pod) []string { return nil },
		"stopped":  func(p *pod) []string { defer p.stop(); return p.read() },
		"reloaded": func(p *pod) []string { defer p.reload(); return p.read() },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t, "")
			var got []string
			for _, entries := range [][]string{
				{"stdout P a", "stderr P x", "stdout F b", "stdout P c"}, {"stdout P d"}, {"stderr F y"}, {"stdout F e"},
			} {
				p.emit(entries...)
				got = append(got, pause(p)...)
				p.rotate()
			}
			require.Equal(t, []string{"ab", "xy", "cde"}, append(got, p.read()...))
			require.Empty(t, p.losses())
		})
	}
}

func TestAContainersLastWordsArriveWithoutAnEnding(t *testing.T) {
	for name, end := range map[string]func(*pod){
		"crashed":               func(*pod) {},
		"deleted":               func(p *pod) { p.remove("0.log") },
		"deleted while stopped": func(p *pod) { p.stop(); p.remove("0.log") },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t, "")
			p.emit("stderr P panic")
			require.Empty(t, p.read())
			end(p)
			require.Empty(t, p.read())
			p.pass(2 * copyTimeout)
			require.Equal(t, []string{"panic"}, p.read())
			p.stop()
			p.look()
			p.pass(2 * copyTimeout)
			require.Empty(t, p.read())
		})
	}
}

func TestTheStartOfALineIsNotJoinedToWhatFollowsALostFile(t *testing.T) {
	p := newPod(t, "")
	p.emit("stdout P one ")
	require.Empty(t, p.read())
	p.stop()
	p.emit("stdout F ends", "stdout P another ")
	p.rotate()
	p.remove(p.rotated[0])
	p.emit("stdout F ends too")
	p.look()
	p.pass(p.opts.PartialTimeout)
	require.ElementsMatch(t, []string{"one ", "ends too"}, p.read())
	require.Contains(t, p.losses(), lossUnseen)
}

func TestADeletedPodIsSoonForgotten(t *testing.T) {
	p := newPod(t, "")
	p.emit("stdout F bye")
	require.Len(t, p.read(), 1)
	p.remove("0.log")
	for range 3 {
		p.pass(p.opts.IdleTimeout)
		p.look()
	}
	require.Empty(t, p.t.streams)
	require.Empty(t, p.losses())
}

func TestANodeWithNoPodsIsHealthy(t *testing.T) {
	p := newPod(t, "")
	p.look()
	p.pass(unmatchedTimeout)
	p.look()
	require.Empty(t, p.conditions())
}

// A sink that writes files may acknowledge nothing until it has more events.
func TestAGenerationDoesNotWaitForTheAcknowledgementOfTheOneBefore(t *testing.T) {
	for name, fail := range map[string]func(*pod){
		"killed":    func(p *pod) { require.NoError(p, p.t.save()); p.kill() },
		"discarded": func(p *pod) { p.held[0](component.ErrDiscarded) },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPod(t, "")
			p.holding = true
			p.emit("stdout F one", "stdout P t")
			p.rotate()
			p.emit("stdout F wo")
			require.Equal(t, []string{"one", "two"}, p.read())
			p.held[1](nil)
			fail(p)
			require.Equal(t, []string{"one", "two"}, p.read())
		})
	}
}

func TestARewindKeepsTextFromTheFileBefore(t *testing.T) {
	for _, holding := range []bool{false, true} {
		p := newPod(t, "")
		p.holding = holding
		p.emit("stdout F one", "stdout P start")
		p.rotate()
		p.emit("stderr F other")
		require.Equal(t, []string{"one", "other"}, p.read())
		_, _, err := p.t.Rewind(p.path("0.log"))
		require.NoError(t, err)
		require.Equal(t, []string{"start", "other"}, p.read())
	}
}

func TestAGenerationThatWaitsCountsAsLag(t *testing.T) {
	p := newPod(t, "")
	p.emit("stdout F one")
	p.rotate()
	p.emit("stdout F two")
	p.look()
	before := p.t.lag()
	_, err := p.t.turn(t.Context(), p.t.byPath[p.path("0.log")].stream, p.deliver, false)
	require.NoError(t, err)
	require.Empty(t, p.got)
	require.Equal(t, before.Unread, p.t.lag().Unread)
}

func TestALongUnfinishedLineIsSavedLessOften(t *testing.T) {
	p := newPod(t, "")
	p.emit("stdout P " + strings.Repeat("x", 3*unfinishedBytes))
	require.Empty(t, p.read())
	require.NoError(t, p.t.save())
	require.Equal(t, 4*saveInterval, p.t.savePause())
	p.emit("stdout F x")
	require.Len(t, p.read(), 1)
	require.NoError(t, p.t.save())
	require.Equal(t, saveInterval, p.t.savePause())
}

func TestARecordThatNeverEndsIsNotHeldBack(t *testing.T) {
	p := newPod(t, "^E")
	for range 22 {
		p.written = p.written.Add(p.opts.Multiline.Timeout / 2)
		p.emit("stdout F x")
	}
	require.Equal(t, []string{"x" + strings.Repeat("\nx", 20)}, p.read())
}

func TestEveryRecordOfAContainerArrivesWholeAndInOrder(t *testing.T) {
	for seed := range uint64(16) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { checkRandomPod(t, rand.New(rand.NewPCG(seed, 0)), seed%2 == 0) })
	}
}

// randomRecords returns the records of each stream, and the entries that they are split into.
func randomRecords(random *rand.Rand) (want, entries [2][]string) {
	for stream := range entries {
		for n := range 15 {
			record := fmt.Sprint("E", stream, "-", n) + strings.Repeat("\n at x", random.IntN(3))
			want[stream] = append(want[stream], record)
			for line := range strings.SplitSeq(record, "\n") {
				for tag := "P"; tag == "P"; {
					n := 1 + random.IntN(len(line))
					if n == len(line) {
						tag = "F"
					}
					entries[stream], line = append(entries[stream], fmt.Sprint(containerlog.Stream(stream), " ", tag, " ", line[:n])), line[n:]
				}
			}
		}
	}
	return want, entries
}

func (p *pod) acknowledgeAll() {
	for _, done := range p.held {
		done(nil)
	}
	p.held = nil
}

// readToEnd also lets the last records time out.
func (p *pod) readToEnd() {
	for range 2 {
		for range len(p.rotated) + 2 {
			p.look()
			for more := true; more; {
				more = p.turn()
			}
		}
		p.pass(time.Second)
	}
}

func checkRandomPod(t *testing.T, random *rand.Rand, kills bool) {
	t.Helper()
	p := newPod(t, "^E")
	p.opts.BatchSize, p.holding = 1+random.IntN(4), true
	want, entries := randomRecords(random)
	for len(entries[0])+len(entries[1]) > 0 {
		switch n := random.IntN(40); {
		case n < 26 && len(entries[n%2]) > 0:
			p.emit(entries[n%2][0])
			entries[n%2] = entries[n%2][1:]
		case n < 26:
		case n < 28:
			if info, err := os.Stat(p.path("0.log")); err == nil && info.Size() > 0 {
				p.rotate()
			}
		case n < 34:
			p.look()
			p.turn()
		case n < 37 && len(p.held) > 0:
			i := random.IntN(len(p.held))
			p.held[i](nil)
			p.held = slices.Delete(p.held, i, i+1)
		case n == 37 && p.t != nil:
			p.acknowledgeAll()
			p.stop()
		case n == 38 && p.t != nil:
			p.reload()
			p.look()
		case n == 39 && p.t != nil && kills:
			require.NoError(t, p.t.save())
			p.kill()
			p.held = nil
		}
	}
	p.acknowledgeAll()
	p.holding = false
	p.readToEnd()

	var got [2][]string
	for _, r := range p.got {
		require.Zero(t, r.Piece)
		if !kills || !slices.Contains(got[r.Stream], string(r.Body)) {
			got[r.Stream] = append(got[r.Stream], string(r.Body))
		}
	}
	require.Equal(t, want, got)
	require.Empty(t, p.losses(), p.log.String())
}
