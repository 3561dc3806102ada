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

func TestVersion1Opens(t *testing.T) {
	const place = `{"format":"line","offset":4,"pieces":1,"samples":[{"at":0,"size":7,"crc32":2890596687},{"at":0,"size":7,"crc32":2890596687}]}`
	r := newRig(t)
	r.Markers = true
	r.write("a b", "1\nabcd\n")
	r.write("done", "1\nabcd\n")
	r.write(trackerName, `{"version":1,"files":{"a%20b":`+place+`}}`)
	r.write(".flumespool/done.COMPLETED", `{"version":1,"size":7,"modified":5,"place":`+place+`}`)
	r.expect(Backlog{}, "cd", "cd")
	assert.Equal(t, map[string]string{"line.split": "2"}, r.events[0].Headers.Map())
}

func TestANewerTrackerIsRefusedAndADamagedOneIgnored(t *testing.T) {
	r := newRig(t)
	r.write("a", "1")
	r.write(trackerName, `{"version":2,"files":[]}`)
	_, err := Open(r.Config)
	require.ErrorContains(t, err, "version 2")

	r.write(trackerName, `{"version":1,"fi`)
	r.expect(Backlog{}, "1")
	assert.Contains(t, r.log.String(), "damaged")
}

func TestACrashRepeatsOnlyWhatFollowsTheLastSave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.write("a", "1\n2\n3\n4\n")
		var onDisk []byte
		r.onPut = func() (err error) {
			switch len(r.events) {
			case 1:
				time.Sleep(saveInterval)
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
