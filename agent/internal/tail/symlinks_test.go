package tail

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func linkedRig(t *testing.T) *rig {
	t.Helper()
	r := newRig(t, narrow)
	r.opts.Groups[0] = r.group("g", "containers", narrow)
	r.write("pods/web/0.log", text(0, 100))
	r.link("containers/web.log", "pods/web/0.log")
	require.Equal(t, numbered(0, 100), r.read())
	return r
}

// rotateAsTheKubeletDoes renames the log three times, with 100 lines more each time.
func rotateAsTheKubeletDoes(r *rig, between func()) {
	for i := 1; i <= 3; i++ {
		r.add("pods/web/0.log", text(100*i, 100*i+100))
		r.rename("pods/web/0.log", fmt.Sprint("pods/web/0.log.20270102-10150", i))
		r.write("pods/web/0.log", "")
		if i > 1 {
			r.compress(fmt.Sprint("pods/web/0.log.20270102-10150", i-1))
		}
		between()
	}
	r.add("pods/web/0.log", text(400, 500))
}

func TestRotationsBehindALinkAreReadAfterAFullChannel(t *testing.T) {
	r := linkedRig(t)
	rotateAsTheKubeletDoes(r, r.look)
	require.Equal(t, numbered(100, 500), sorted(r.read()))
	assert.Empty(t, r.losses())
}

func TestRotationsBehindALinkAreReadAfterAStop(t *testing.T) {
	r := linkedRig(t)
	r.stop()
	rotateAsTheKubeletDoes(r, func() {})
	require.Equal(t, numbered(100, 500), sorted(r.read()))
	assert.Empty(t, r.losses())
	assert.Equal(t, []string{r.path("containers/web.log")}, slices.Compact(r.paths), "every batch has the link's name")
}

func TestTheOldTargetOfALinkIsFinished(t *testing.T) {
	r := linkedRig(t)
	r.stop()
	r.add("pods/web/0.log", "last\n")
	r.write("pods/new/1.log", "first\n")
	r.remove("containers/web.log")
	r.link("containers/web.log", "pods/new/1.log")
	require.ElementsMatch(t, []string{"last", "first"}, r.read())
}

func TestALinkAndItsTargetAreOneFile(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", "one\n")
	r.link("b.log", "a.log")
	require.Equal(t, []string{"one"}, r.read())
}

func TestATargetThatALinkHadOnlyDuringAStopIsRead(t *testing.T) {
	r := newRig(t, narrow)
	point := func(day int) {
		name := fmt.Sprintf("days/app-%d.log", day)
		r.write(name, fmt.Sprintln("day", day))
		r.remove("current.log")
		r.link("current.log", name)
	}
	r.write("days/app-7.log", "before the first target\n")
	point(8)
	require.Equal(t, []string{"day 8"}, r.read())
	r.stop()
	point(9)
	point(10)
	point(11)
	r.compress("days/app-9.log")
	r.write("days/app-12.log", "after the last target\n")
	r.write("days/api-10.log", "another log\n")
	require.ElementsMatch(t, []string{"day 9", "day 10", "day 11"}, r.read())
	assert.Equal(t, []string{r.path("current.log")}, slices.Compact(r.paths))

	r.compress("days/app-10.log")
	require.Empty(t, r.read())
	r.stop()
	require.Empty(t, r.read())
	assert.Empty(t, r.losses())
}
