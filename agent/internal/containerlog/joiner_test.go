package containerlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// at starts a CRI entry, that many seconds into 1970.
func at(seconds int) string { return time.Unix(int64(seconds), 0).UTC().Format(time.RFC3339Nano) + " " }

func newJoiner(multiline bool) *Joiner {
	j := &Joiner{Limit: 8, LineTimeout: 10 * time.Second, RecordTimeout: time.Second}
	if multiline {
		j.Continues = func(line []byte) bool { return bytes.HasPrefix(line, []byte(" ")) }
	}
	return j
}

// readAll reads n records at a time. Between reads it saves and loads what is unfinished,
// and overwrites the text.
func readAll(t *testing.T, j *Joiner, text string, n int) (got []string) {
	t.Helper()
	var records []func() // read only after the call, until when their bodies must be valid
	j.Emit = func(body []byte, piece int, origin Origin) {
		records = append(records, func() {
			require.LessOrEqual(t, len(body), j.maxEntry())
			got = append(got, fmt.Sprintf("%s@%d#%d %s", origin.Stream, origin.Millis/1000, piece, body))
		})
	}
	describeRecords := func() {
		for _, describe := range records {
			describe()
		}
		records = nil
	}
	var unfinished *Unfinished
	for text != "" {
		buffer := []byte(text)
		used, after := j.Read(unfinished, buffer, true, n)
		require.Equal(t, text, string(buffer))
		describeRecords()
		clear(buffer)
		saved, err := json.Marshal(after)
		require.NoError(t, err)
		text, unfinished = text[used:], nil
		require.NoError(t, json.Unmarshal(saved, &unfinished))
	}
	unfinished = j.Expire(unfinished, math.MaxInt64)
	describeRecords()
	require.False(t, unfinished.HasText())
	return got
}

var cases = map[string]struct {
	multiline bool
	lines     []string
	want      []string
}{
	"interleaved parts": {false,
		[]string{at(1) + "stdout P a\r", at(2) + "stderr P x", at(3) + "stdout F:more b\r", at(4) + "stderr F ", at(5) + "stdout F"},
		[]string{"stdout@1#0 a\rb", "stderr@2#0 x", "stdout@5#0 "}},
	"a time with a zone": {false, []string{"1970-01-01T01:00:07.5+01:00 stdout F a"}, []string{"stdout@7#0 a"}},
	"docker": {false,
		[]string{`{"log":"\"a","stream":"stderr","attrs":{"k":"v"},"time":"1970-01-01T00:00:01Z"}`, `{"log":"\u00e9\r\n","stream":"stderr","time":"1970-01-01T00:00:02Z"}`},
		[]string{`stderr@1#0 "aé`}},
	"neither format": {true,
		[]string{at(1) + "stdout P a", "plain", `{"log":"\t"}`, at(1) + "stdin F x", at(1) + "stdout Fine", "", at(2) + "stdout F b"},
		[]string{"@0#0 plain", `@0#0 {"log":"\t"}`, "@0#0 " + at(1) + "stdin F x", "@0#0 " + at(1) + "stdout Fine", "@0#0 ", "stdout@1#0 ab"}},
	"over the limit": {false,
		[]string{at(1) + "stdout P 1234567", at(2) + "stdout P é0", at(3) + "stdout F !", at(4) + "stdout F 12345678"},
		[]string{"stdout@1#1 1234567", "stdout@1#2 é0!", "stdout@4#0 12345678"}},
	"a line of the file over the limit": {false,
		[]string{strings.Repeat("x", 140)}, []string{"@0#1 xxxxxxxx", "@0#2 " + strings.Repeat("x", 132)}},
	"records of each stream": {true,
		[]string{at(1) + "stdout F a", at(1) + "stderr F x", at(1) + "stdout P  ", at(1) + "stderr F  y", at(1) + "stdout F b", at(1) + "stdout F  too much"[:15]},
		[]string{"stdout@1#0 a\n b", "stdout@1#0  too m", "stderr@1#0 x\n y"}},
	"a quiet stream beside a busy one": {true,
		[]string{at(1) + "stderr F x", at(3) + "stdout P a", at(4) + "stderr F  y", at(13) + "stderr F z", at(13) + "stdout F b"},
		[]string{"stderr@1#0 x", "stdout@3#1 a", "stderr@4#0  y", "stdout@13#2 b", "stderr@13#0 z"}},
}

func TestEntriesBecomeRecords(t *testing.T) {
	for name, tc := range cases {
		for _, n := range []int{1, 100} {
			require.Equal(t, tc.want, readAll(t, newJoiner(tc.multiline), strings.Join(tc.lines, "\n")+"\n", n), name)
		}
	}
}

func TestAnEntryThatIsBeingWrittenIsLeft(t *testing.T) {
	whole := at(1) + "stdout F a\n"
	j, records := newJoiner(false), 0
	j.Emit = func([]byte, int, Origin) { records++ }
	used, _ := j.Read(nil, []byte(whole+at(2)+"stdout F b"), false, 10)
	require.Equal(t, 1, records)
	require.Equal(t, len(whole), used)
}

func FuzzRecordsDoNotDependOnBatches(f *testing.F) {
	for _, tc := range cases {
		f.Add(strings.Join(tc.lines, "\n"), tc.multiline)
	}
	f.Fuzz(func(t *testing.T, text string, multiline bool) {
		require.Equal(t, readAll(t, newJoiner(multiline), text, math.MaxInt), readAll(t, newJoiner(multiline), text, 1))
	})
}

func TestTheOwnContainerIsRecognized(t *testing.T) {
	const uid = "0a1b2c3d-0000-4000-8000-0123456789ab"
	own, ok := ContainerAt("/var/log/pods/logging_millrace-x7_" + uid + "/agent")
	require.True(t, ok)
	sidecar, other := own, own
	sidecar.Name, other.Pod, other.PodUID = "proxy", "web", "1"

	mounts := "77 60 8:1 /var/lib/kubelet/pods/" + uid + "/containers/agent/9f3c2a1b /dev/termination-log rw - ext4 /dev/sda1 rw\n"
	byMount := isSelf([]byte(mounts), "web")
	require.Equal(t, []bool{true, false, false}, []bool{byMount(own), byMount(sidecar), byMount(other)})
	byName := isSelf(nil, "millrace-x7")
	require.Equal(t, []bool{true, false}, []bool{byName(own), byName(other)})
}
