package kafka

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestATopicThatStaysMissingCountsAsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, logs := &reader{queue: newQueue()}, map[string]topicState{"logs": {Partitions: 1}}
		keptAfter := func(d time.Duration, present map[string]topicState) bool {
			time.Sleep(d)
			r.keepUnlessDeleted(t.Context(), logs, present)
			return len(present) == 1
		}
		require.True(t, keptAfter(0, map[string]topicState{}))
		require.True(t, keptAfter(missingTimeout, logs), "it is listed again")
		require.True(t, keptAfter(0, map[string]topicState{}))
		require.True(t, keptAfter(missingTimeout-time.Second, map[string]topicState{}))
		require.False(t, keptAfter(time.Second, map[string]topicState{}))
	})
}

func FuzzOnlyAnotherTopicsMetadataIsStale(f *testing.F) {
	ours := topicIdentity{"here", topicID{1}}
	for _, seed := range []string{"", ours.String(), topicIdentity{"here", topicID{2}}.String(), ours.metadataPrefix() + "AA"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, metadata string) {
		if ours.replaces(metadata) {
			require.NotEqual(t, ours.String(), metadata)
			require.False(t, topicIdentity{"elsewhere", ours.id}.replaces(metadata))
			require.False(t, topicIdentity{cluster: "here"}.replaces(metadata))
		}
	})
}
