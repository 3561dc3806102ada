package tail

import (
	"errors"
	"fmt"
	"os"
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
	for _, damaged := range []string{"", `[{"inode":1,"po`, `[{"inode":1,"pos":-1,"file":"a"}]`} {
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

func TestSkipToEndSparesWhatComesLater(t *testing.T) {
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
