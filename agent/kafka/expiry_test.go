package kafka_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/millrace/agent/component"
)

// expireOffsets removes the default group, as Kafka does once it has been empty for long.
func (c *cluster) expireOffsets() {
	c.t.Helper()
	deleted, err := kadm.NewClient(c.client).DeleteGroups(c.t.Context(), "flume")
	require.NoError(c.t, err)
	require.NoError(c.t, deleted.Error())
}

func (r *runningAgent) lost() map[string]int64 {
	events := map[string]int64{}
	for _, loss := range r.status("in").Losses {
		events[loss.Reason] = loss.Events
	}
	return events
}

func TestExpiredOffsetsSkipNothingInSilence(t *testing.T) {
	t.Parallel()
	const fromEnd = "kafka.consumer.auto.offset.reset = latest"
	for name, tc := range map[string]struct {
		keys      string
		noIDs     bool
		retention int64 // the first offset that Kafka still has
		first     int
		lost      map[string]int64
	}{
		"by default":                {first: 3},
		"with another topic listed": {keys: "kafka.topics = logs,more", first: 3},
		"after retention":           {retention: 4, first: 4, lost: map[string]int64{"kafka_expired": 1}},
		"without topic IDs":         {noIDs: true, first: 0},
		"earliest":                  {keys: fromStart, first: 0},
		"earliest after retention":  {keys: fromStart, retention: 4, first: 4, lost: map[string]int64{"kafka_offset_reset": 1}},
		"latest":                    {keys: fromEnd, first: 5, lost: map[string]int64{"kafka_offset_reset": 2}},
		"latest without topic IDs":  {keys: fromEnd, noIDs: true, first: 5, lost: map[string]int64{"kafka_offset_reset": 0}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			opts := []kfake.Opt{kfake.SeedTopics(1, "logs")}
			if tc.noIDs {
				opts = append(opts, kfake.MaxVersions(kversion.V2_7_0()))
			}
			c := newCluster(t, opts...)
			a := startAgent(t, readLogs(c))
			c.awaitCommitted(t, 0)
			c.fill("logs", numbered(0, 3)...)
			c.awaitCommitted(t, 3)
			a.stop()
			c.expireOffsets()
			c.fill("logs", numbered(3, 5)...)
			require.NoError(t, c.DeleteRecords("logs", 0, tc.retention))

			a = startAgentIn(t, a.stateDir, readLogs(c, tc.keys))
			c.awaitCommitted(t, 5)
			assert.Equal(t, numbered(tc.first, 5), bodiesOf(a.out.all()))
			if tc.lost == nil {
				assert.Empty(t, a.lost())
			} else {
				assert.Equal(t, tc.lost, a.lost())
			}
		})
	}
}

func TestSkippedRecordsAreReportedAlthoughAnotherPartitionCannotStart(t *testing.T) {
	t.Parallel()
	const partitions = 20 // the source starts them in random order, and stops at the one that fails
	c := newCluster(t, kfake.SeedTopics(partitions, "logs"))
	a := startAgent(t, readLogs(c))
	c.awaitCommitted(t, 0)
	a.stop()
	c.expireOffsets()
	c.fill("logs", numbered(0, partitions)...)
	c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Topic: "logs", Partitions: []int32{0}, Err: kerr.UnknownServerError, Count: 1})

	a = startAgentIn(t, a.stateDir, readLogs(c, "kafka.consumer.auto.offset.reset = latest"))
	c.awaitCommitted(t, partitions)
	assert.Contains(t, a.log.String(), "listing the starting offset")
	assert.Equal(t, map[string]int64{"kafka_offset_reset": partitions}, a.lost())
}

func TestOffsetsAreSavedWithoutAStop(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	c.fill("logs", "a", "b")
	a := startAgent(t, readLogs(c, fromStart))
	c.awaitCommitted(t, 2)
	eventually(t, "the file has the offset", func() bool {
		content, err := os.ReadFile(a.topicsFile())
		return err == nil && strings.Contains(string(content), `"offsets":{"0":2}`)
	})
}

func TestSavedOffsetsApplyOnlyToTheirGroupAndTopic(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		group   string
		otherID bool
		want    []string
	}{
		"the same":      {group: "flume", want: []string{"b"}},
		"another group": {group: "other"},
		"another topic": {group: "flume", otherID: true, want: []string{"a", "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, kfake.SeedTopics(1, "logs"), kfake.ClusterID("here"))
			c.fill("logs", "a", "b")
			id := c.TopicInfo("logs").TopicID
			if tc.otherID {
				id[0]++
			}
			dir := stateDirWithTopics(t, c, `{"version":1,"cluster":"here","group":"`+tc.group+`","subscription":"logs","topics":{"logs":{"id":"`+
				base64.RawURLEncoding.EncodeToString(id[:])+`","partitions":1,"offsets":{"0":1}}}}`)
			a := startAgentIn(t, dir, readLogs(c))
			c.awaitCommitted(t, 2)
			assert.Equal(t, tc.want, bodiesOf(a.out.all()))
		})
	}
}

// stateDirWithTopics returns a state directory in which the source has this file of known
// topics.
func stateDirWithTopics(t *testing.T, c *cluster, content string) string {
	t.Helper()
	other := startAgent(t, readLogs(c, "groupId = other"))
	other.awaitState("in", component.StateStart)
	other.stop()
	require.NoError(t, os.WriteFile(other.topicsFile(), []byte(content), 0o600))
	return other.stateDir
}

func (r *runningAgent) topicsFile() string {
	r.t.Helper()
	files, err := filepath.Glob(filepath.Join(r.stateDir, "*", "sources", "in", "kafka-topics.json"))
	require.NoError(r.t, err)
	require.Len(r.t, files, 1)
	return files[0]
}
