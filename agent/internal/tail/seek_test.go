package tail

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRewindReadsOneFileAgainEvenAfterACrash(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", text(0, 300))
	r.write("b.log", "other\n")
	require.Len(t, r.read(), 301)
	from, to, err := r.t.Rewind(r.path("a.log"))
	require.NoError(t, err)
	require.Equal(t, []int64{int64(len(text(0, 300))), 0}, []int64{from, to})
	require.Equal(t, numbered(0, 300), r.read())

	_, _, err = r.t.Rewind(r.path("a.log"))
	require.NoError(t, errors.Join(err, r.t.save()))
	r.kill()
	require.Equal(t, numbered(0, 300), r.read())
	require.Empty(t, r.losses())

	_, _, err = r.t.Rewind(r.path("c.log"))
	require.ErrorContains(t, err, "c.log")
}

func TestSkipPassesOverWholeLinesAndCountsThemAsLost(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", "first\n")
	require.Len(t, r.read(), 1)
	r.add("a.log", text(0, 300)+"half")
	_, _, err := r.t.Skip(r.path("a.log"))
	require.NoError(t, err)
	r.stop()
	r.add("a.log", " a line\n")
	require.Equal(t, []string{"half a line"}, r.read())

	from, to, err := r.t.Skip(r.path("a.log"))
	require.NoError(t, err)
	require.Equal(t, from, to)
	require.Equal(t, map[string]int64{lossSkipped: int64(len(text(0, 300)))}, r.losses())
}

func TestSkipAndRewindWorkInAnArchive(t *testing.T) {
	r := newRig(t, wide)
	r.write("a.log.gz", gzipped(text(0, 300)))
	r.look()
	_, _, err := r.t.Skip(r.path("a.log.gz"))
	require.NoError(t, err)
	require.Empty(t, r.read())
	_, _, err = r.t.Rewind(r.path("a.log.gz"))
	require.NoError(t, err)
	require.Equal(t, numbered(0, 300), r.read())
}

func TestASkipLosesNoBatchThatIsInFlight(t *testing.T) {
	for name, outcome := range map[string]error{"not acknowledged before a crash": nil, "not delivered": errors.New("stopping")} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, narrow)
			r.write("a.log", text(0, 300))
			r.look()
			_, err := r.t.turn(t.Context(), r.t.nextInQueue(), func(Batch) error {
				_, _, err := r.t.Skip(r.path("a.log")) // as while the channel is full
				require.NoError(t, err)
				return outcome
			}, false)
			require.Equal(t, outcome, err)
			if outcome == nil {
				require.NoError(t, r.t.save())
				r.kill()
			}
			require.Subset(t, r.read(), numbered(0, 100))
		})
	}
}

func TestASkipCountsTheStartOfAContainersLineAsLost(t *testing.T) {
	p := newPod(t, "")
	p.emit("stdout P start")
	require.Empty(t, p.read())
	p.emit("stdout F end")
	from, to, err := p.t.Skip(p.path("0.log"))
	require.NoError(t, err)
	p.emit("stdout F next")
	require.Equal(t, []string{"next"}, p.read())
	require.Equal(t, map[string]int64{lossSkipped: to - from + int64(len("start"))}, p.losses())
}
