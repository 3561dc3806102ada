package tail

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// installFixture makes the files that a release had read when it wrote the state in
// dir, and puts their inodes, their directory and the new checksum into that state.
func (r *rig) installFixture(dir string) {
	fixture := func(name string) string {
		data, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(r, err)
		return string(data)
	}
	r.write("a.log", text(0, 200)+"half")
	r.write("b.log.1", text(200, 210))
	r.write("b.log", text(210, 220))
	r.write("empty.log", "")
	r.write("pods/0.log", text(300, 305))
	r.link("link.log", "pods/0.log")
	r.write("old.log.gz", fixture("old.log.gz"))

	state := fixture(dir + "/positions.json.millrace")
	sum, err := parseState([]byte(state))
	require.NoError(r, err)
	changes := []string{`"/logs`, `"` + r.dir}
	for _, s := range sum.Files {
		now := r.id(strings.TrimPrefix(string(s.Path), "/logs"))
		changes = append(changes, fmt.Sprintf(`"inode":%d,`, s.Inode), fmt.Sprintf(`"inode":%d,`, now.Inode))
	}
	local := strings.NewReplacer(changes...)
	positions := local.Replace(fixture(dir + "/positions.json"))
	sums := fmt.Sprintf(`"positionSums":[%d]`, checksum([]byte(positions)))
	r.write("positions.json", positions)
	r.write("positions.json.millrace", regexp.MustCompile(`"positionSums":\[.*?]`).ReplaceAllString(local.Replace(state), sums))
}

func TestTheStateOfEachReleaseResumesExactly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the fixtures have Unix paths")
	}
	for _, version := range []string{"version1", "version2"} {
		t.Run(version, func(t *testing.T) {
			r := newRig(t, `[a-z]+[.]log([.]gz)?`)
			r.installFixture(version)
			r.add("a.log", "way\n")
			r.add("b.log.1", "late\n")
			r.rename("b.log.1", "b.log.2")
			r.add("b.log", "rotated\n")
			r.rename("b.log", "b.log.1")
			r.compress("b.log.1")
			r.add("empty.log", "first\n")
			r.add("link.log", "linked\n")
			r.rename("pods/0.log", "pods/0.log.1")
			r.write("pods/0.log", "")
			assert.Equal(t, []string{"first", "halfway", "late", "linked", "rotated"}, sorted(r.read()))
			assert.Empty(t, r.losses())
			r.stop()
			assert.Empty(t, r.read())
		})
	}
}

// Version 1 forgot a file once it was compressed, and Flume once it no longer matched.
func TestRotationsFromBeforeAnUpgradeAreNotReadAgain(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log.2.gz", gzipped("old\n"))
	r.write("a.log", "one\n")
	r.write("positions.json", r.flumeEntry(4))
	r.write("a.log.1", "rotated since\n")
	r.age(2*time.Hour, "a.log.2.gz")
	r.age(time.Hour, "positions.json")
	assert.Equal(t, []string{"rotated since"}, r.read())
}

func TestSkipToEndSkipsNothingOfAFileThatWasEmptyAtTheStop(t *testing.T) {
	r := newRig(t, wide)
	r.opts.SkipToEnd = true
	r.write("a.log", "")
	r.write("old.log.gz", gzipped("old\n"))
	require.Empty(t, r.read())
	r.stop()
	r.write("a.log.1", "one\n")
	r.add("a.log", "two\n")
	assert.ElementsMatch(t, []string{"one", "two"}, r.read())
}

func TestFlumeIsGivenTheNameOfALinkAndTheEndOfAnArchive(t *testing.T) {
	r := newRig(t, wide)
	r.write("pods/0", "one\n")
	r.link("a.log", "pods/0")
	r.write("b.log.gz", gzipped("two\n"))
	r.read()
	r.stop()
	var got []position
	require.NoError(t, json.Unmarshal([]byte(r.content("positions.json")), &got))
	assert.Equal(t, []position{
		{javaLong(r.id("a.log").Inode), 4, r.path("a.log")},
		{javaLong(r.id("b.log.gz").Inode), javaLong(len(gzipped("two\n"))), r.path("b.log.gz")},
	}, got)
}

func TestSkipToEndAtAReloadSkipsOnlyFilesThatNoGroupMatchedBefore(t *testing.T) {
	r := newRig(t, narrow)
	r.opts.SkipToEnd = true
	r.write("added/old.log", "old\n")
	r.open()
	r.reload()
	r.write("job.log", "written during the reload\n")
	r.opts.Groups = append(r.opts.Groups, r.group("added", "added", narrow))
	require.Equal(t, []string{"written during the reload"}, r.read())
}

func TestAPositionOutlivesItsGroup(t *testing.T) {
	for name, end := range map[string]func(*rig){"reload": (*rig).reload, "restart": (*rig).stop} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, narrow)
			right := r.opts.Groups
			r.write("app.log", "one\n")
			r.read()
			r.rename("app.log", "app.log.1")
			r.write("app.log", "two\n")
			require.Equal(t, []string{"two"}, r.read())

			for _, wrong := range []Group{r.group("g", "", `.*\.lgo`), r.group("renamed", "elsewhere", narrow)} {
				end(r)
				r.opts.Groups = []Group{wrong}
				r.add("app.log", "three\n")
				require.Empty(t, r.read())
				r.pass(keepMissing)
				require.Empty(t, r.losses())
			}
			end(r)
			r.rename("app.log", "app.log.2")
			r.write("app.log.3", "four\n")
			r.opts.Groups = right
			require.ElementsMatch(t, []string{"three", "three", "four"}, r.read())
		})
	}
}

func TestAPositionWithNoGroupExpires(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log", "one\n")
	r.read()
	r.stop()
	r.opts.Groups = []Group{r.group("g", "", "other")}
	for _, want := range []int{1, 0} {
		r.open()
		r.stop()
		count, err := CountPositions(r.opts.PositionFile)
		require.NoError(t, err)
		require.Equal(t, want, count)
		r.pass(keepUnmounted)
	}
}

func TestANameThatIsNotUTF8KeepsItsPosition(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems refuse such names")
	}
	r := newRig(t, narrow)
	r.write("caf\xe9.log", "one\n")
	require.Equal(t, []string{"one"}, r.read())
	r.stop()
	r.write("caf\xe9.log.1", "one\ntwo\n")
	r.write("caf\xe9.log", "three\n")
	require.ElementsMatch(t, []string{"two", "three"}, r.read())
}
