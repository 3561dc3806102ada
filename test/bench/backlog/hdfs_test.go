package backlog

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The feeder counts whole batches, and Flume's channel rejects a larger one.
func TestEveryHDFSBatchHasTheBatchSize(t *testing.T) {
	batches := hdfsBatches()
	require.NotEmpty(t, batches)
	for _, batch := range batches {
		require.Len(t, batch, batchSize)
	}
}
