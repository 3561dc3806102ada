package spool

import (
	"bytes"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hamba/avro/v2/ocf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const trackerName = ".flumespool/.millrace-r1.json"

// The directories in testdata/version1 are as commit fbee52a left them.
func TestVersion1ResumesExactly(t *testing.T) {
	for name, tc := range map[string]struct {
		format Format
		want   []string
		piece  string // the first event's line.split header
	}{
		"lines":      {Lines{MaxSize: 100}, []string{"3", "4"}, ""},
		"split-line": {Lines{MaxSize: 100, MaxLength: 2}, []string{"cd", "ef"}, "2"},
		"utf16":      {Lines{MaxSize: 100}, []string{"2", "3"}, ""},
		"blob":       {Blobs{MaxSize: 2}, []string{"cd", "ef"}, "2"},
		"avro":       {Avro{}, []string{"\x02d", "\x02e"}, ""},
		"marker":     {Lines{MaxSize: 100}, []string{"3"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Format, r.Markers, r.TrackerDir, r.SettleTime = tc.format, name == "marker", "tracker", 0
			require.NoError(t, os.CopyFS(r.Dir, os.DirFS("testdata/version1/"+name)))
			r.expect(Backlog{}, tc.want...)
			assert.Equal(t, tc.piece, r.events[0].Headers.Map()["line.split"])
		})
	}
}

func TestANewerTrackerIsRefusedAndADamagedOneIgnored(t *testing.T) {
	r := newRig(t)
	r.write("a", "1")
	r.write(trackerName, `{"version":2,"files":[]}`)
	_, err := Open(r.Config, nil)
	require.ErrorContains(t, err, "version 2")

	r.write(trackerName, `{"version":1,"fi`)
	r.expect(Backlog{}, "1")
	assert.Contains(t, r.log.String(), "level=WARN")
}

func TestAPositionWithoutItsFormatIsNotTrusted(t *testing.T) {
	r := newRig(t)
	r.write("a", "1\n2\n")
	r.write(trackerName, `{"version":1,"files":{"a":{"offset":2}}}`)
	r.expect(Backlog{}, "1", "2")
}

func TestACrashRepeatsOnlyWhatFollowsTheLastSave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.write("a", "1\n2\n3\n4\n")
		var onDisk []byte
		r.onPut = func() (err error) {
			switch len(r.events) {
			case 2:
				time.Sleep(2 * saveDelay)
			case 3:
				onDisk, err = os.ReadFile(r.path(trackerName))
				require.NoError(t, err)
				return errStop
			}
			return nil
		}
		r.expect(Backlog{}, "1", "2", "3")
		r.close()
		r.write(trackerName, string(onDisk))
		r.onPut = nil
		r.expect(Backlog{}, "3", "4")
	})
}

func TestABegunFileComesFirstAfterARestart(t *testing.T) {
	r := newRig(t)
	r.Order = Youngest
	r.write("a", "1\n2\n")
	r.stopAfter(1)
	r.expect(Backlog{}, "1")
	r.close()
	r.write("b", "b")
	r.expect(Backlog{}, "2", "b")
}

// leaveFlumeTracker writes a tracker as Flume does, with a block for each offset.
func (r *rig) leaveFlumeTracker(name string, offsets ...int64) {
	var file bytes.Buffer
	encoder, err := ocf.NewEncoder(`{"type":"record","name":"org.apache.flume.serialization.TransferStateFileMeta","fields":[{"name":"offset","type":"long"}]}`,
		&file, ocf.WithMetadata(map[string][]byte{"file": []byte(r.path(name))}), ocf.WithBlockLength(1))
	require.NoError(r.t, err)
	for _, offset := range offsets {
		require.NoError(r.t, encoder.Encode(map[string]any{"offset": offset}))
	}
	require.NoError(r.t, encoder.Close())
	r.write(".flumespool/"+flumeTrackerName, file.String()+"\x02")
}

func TestReadingGoesOnWhereFlumeStopped(t *testing.T) {
	for content, offset := range map[string]int64{"1\n2\n3\n4\n": 4, "\ufeff1\n2\n3\n4\n": 7, "\xff\xfe1\x00\n\x002\x00\n\x003\x00\n\x004\x00": 10} {
		r := newRig(t)
		r.write("a", content)
		r.leaveFlumeTracker("a", 2, offset)
		assert.Equal(t, []string{"3", "4"}, r.drainWithRestarts())
		assert.NoFileExists(t, r.path(".flumespool/"+flumeTrackerName))
	}
}

func TestWhatFlumeLeftDoesNotApplyToALaterFile(t *testing.T) {
	r := newRig(t)
	r.Markers = true
	r.write("done", "done")
	r.write(".flumespool/done.COMPLETED", "")
	r.write(".flumespool/a.COMPLETED", "")
	r.leaveFlumeTracker("a", 2)
	r.write("a", "1\n2\n")
	r.expect(Backlog{}, "1", "2")
}
