package tail

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/filesys"
)

func (r *rig) flumeEntry(pos int) string {
	return fmt.Sprintf(`[{"inode":%d,"pos":%d,"file":%q}]`, r.id("a.log").Inode, pos, r.path("a.log"))
}

func TestThePositionFileIsSharedWithFlume(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", "one\ntwo\n")
	r.write("positions.json", "\uFEFF"+r.flumeEntry(4)+"\r\n")
	require.Equal(t, []string{"two"}, r.read())
	r.stop()
	require.Equal(t, r.flumeEntry(8), r.content("positions.json"))

	r.add("a.log", "three\nfour\n")
	r.write("positions.json", r.flumeEntry(14))
	require.Equal(t, []string{"four"}, r.read(), "Flume has run since")
	r.stop()

	r.remove("positions.json")
	require.Len(t, r.read(), 4)
}

func TestFlumesPositionFollowsARename(t *testing.T) {
	for _, pattern := range []string{wide, narrow} {
		r := newRig(t, pattern)
		r.write("a.log", "one\ntwo\n")
		r.write("positions.json", r.flumeEntry(4))
		r.rename("a.log", "a.log.1")
		require.Equal(t, []string{"two"}, r.read())
	}
}

func TestVersion1Opens(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log.1", "123456789, and the rest\n")
	r.write("positions.json", "[]")
	// e3069283 is the published CRC-32C of 123456789. The device has changed its number.
	r.write("positions.json.millrace", fmt.Sprintf(`{"version":1,"positionSums":[0,%d],"files":[
		{"device":123456,"inode":%d,"pos":9,"head":3808858755,"tail":3808858755,"piece":1,
		"path":%q,"group":"g","rotated":true,"modified":"2026-01-02T03:04:05Z"}]}`,
		checksum([]byte("[]")), r.id("a.log.1").Inode, r.path("a.log.1")))
	r.open()
	r.turn()
	assert.Equal(t, []Record{{Body: []byte(", and the rest"), Offset: 9, Piece: 2}}, r.got)
}

func TestANewerStateIsRefusedAndKept(t *testing.T) {
	r := newRig(t, narrow)
	const newer = `{"files":7,"version":3}`
	r.write("positions.json.millrace", newer)
	_, err := Open(r.opts, nil)
	require.ErrorContains(t, err, "version 3")
	assert.Equal(t, newer, r.content("positions.json.millrace"))
}

func TestADamagedPositionFileWarnsOnceAndSkipsNothing(t *testing.T) {
	for _, damaged := range []string{"", `[{"inode":1,"po`, `[{"inode":null,"pos":1,"file":"a"}]`, `[{"inode":1,"pos":-1,"file":"a"}]`} {
		r := newRig(t, narrow)
		r.opts.SkipToEnd = true
		r.write("a.log", "one\n")
		r.write("positions.json", damaged)
		require.Equal(t, []string{"one"}, r.read())
		assert.Equal(t, 1, strings.Count(r.log.String(), "WARN"))
		r.stop()

		r.write("positions.json", damaged)
		require.Empty(t, r.read(), "the state is whole")
		r.stop()

		r.write("positions.json.millrace", `{"version":1,"fi`)
		require.Empty(t, r.read(), "the position file is whole")
	}
}

func TestAFailedSaveLeavesTheLastOneWhole(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", "one\n")
	r.read()
	r.stop()
	r.add("a.log", "two\n")
	r.read()
	require.NoError(t, r.t.save())
	require.NoError(t, os.Mkdir(r.path("positions.json.tmp"), 0o700))
	require.Error(t, r.t.export())
	r.kill()
	require.Equal(t, r.flumeEntry(4), r.content("positions.json"))
	require.Empty(t, r.read(), "the state is ahead of the position file")
}

func TestOnlyDeliveredLinesAreSaved(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", text(0, 250))
	r.open()
	full := errors.New("full")
	require.ErrorIs(t, r.t.Run(t.Context(), func(b Batch) error {
		if len(r.got) > 0 {
			return full
		}
		return r.deliver(b)
	}), full)
	r.reload()
	r.previous = nil
	require.Equal(t, numbered(0, 250), r.read())
}

func TestSkipToEndDoesNotSkipLaterFiles(t *testing.T) {
	r := newRig(t, narrow)
	r.opts.SkipToEnd = true
	r.write("a.log", "old\nunfin")
	require.Empty(t, r.read())
	r.add("a.log", "ished\n")
	r.write("b.log", "later\n")
	require.ElementsMatch(t, []string{"unfinished", "later"}, r.read())
	r.stop()
	r.rename("a.log", "a.log.1")
	r.write("a.log", "rotated in\n")
	require.Equal(t, []string{"rotated in"}, r.read())
}

func TestTwoFollowersCannotShareAPositionFile(t *testing.T) {
	r := newRig(t, narrow)
	r.open()
	_, err := Open(r.opts, nil)
	require.ErrorIs(t, err, filesys.ErrLocked)
}

func TestAnInodeFrom2To63IsWrittenAsJavaReadsIt(t *testing.T) {
	for _, inode := range []string{"-2", "18446744073709551614", `"-2"`, "-2.0"} {
		positions, err := parsePositions([]byte(`[{"inode":` + inode + `,"pos":4,"file":"/a"}]`))
		require.NoError(t, err)
		assert.Equal(t, uint64(math.MaxUint64-1), uint64(positions[0].Inode))
		written, err := json.Marshal(positions)
		require.NoError(t, err)
		assert.JSONEq(t, `[{"inode":-2,"pos":4,"file":"/a"}]`, string(written))
	}
}

func TestASaveWritesOnlyWhatHasChanged(t *testing.T) {
	r := newRig(t, narrow)
	for i := range 300 {
		r.write(fmt.Sprint(i, ".log"), "one\n")
	}
	r.read()
	require.NoError(t, r.t.save())
	before := r.content("positions.json.millrace")
	r.add("7.log", "two\n")
	r.read()
	require.NoError(t, r.t.save())
	added, appended := strings.CutPrefix(r.content("positions.json.millrace"), before)
	require.True(t, appended)
	assert.Equal(t, 1, strings.Count(added, `"serial"`))
}

func TestTheStateIsRewrittenBeforeItGrowsLarge(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", "one\n")
	r.read()
	for range 2 * minJournal / 200 {
		for s := range r.t.streams {
			r.t.markDirty(s)
		}
		require.NoError(t, r.t.save())
	}
	assert.Less(t, len(r.content("positions.json.millrace")), minJournal+2000)
	r.kill()
	assert.Empty(t, r.read())
}

func TestASaveThatWasCutShortIsIgnored(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", "one\n")
	r.read()
	require.NoError(t, r.t.save())
	r.add("a.log", "two\n")
	r.read()
	require.NoError(t, r.t.save())
	r.kill()
	state := r.content("positions.json.millrace")
	r.write("positions.json.millrace", state[:len(state)-10])
	assert.Equal(t, []string{"two"}, r.read())
	assert.NotContains(t, r.log.String(), "WARN")
}

func FuzzTheStateAndThePositionFileParseOrFail(f *testing.F) {
	f.Add([]byte(`[{"inode":-1,"pos":2,"file":"/a"}]`))
	f.Add([]byte(`{"version":2,"files":[{"serial":1,"path":"/a","seen":{"pos":9,"samples":[1]}}]}` + "\n" + `{"forgotten":[1]}{"fi`))
	f.Fuzz(func(t *testing.T, data []byte) {
		positions, _ := parsePositions(data)
		require.False(t, slices.ContainsFunc(positions, func(p position) bool { return p.Pos < 0 }))
		sum, _ := parseState(data)
		for _, s := range sum.Files {
			require.True(t, s.stream().saved().valid())
		}
	})
}
