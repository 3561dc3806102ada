package kafka

import (
	"testing"

	"github.com/stretchr/testify/require"
)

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
