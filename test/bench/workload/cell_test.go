package workload

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJavaGetsWholeBatchesOfDistinctEvents(t *testing.T) {
	events := Standard(100, 8).Events()
	bodies := map[string]bool{}
	for _, e := range events {
		require.Len(t, e.Body, StandardInput.Size)
		require.Len(t, e.Headers, StandardInput.Headers)
		bodies[string(e.Body)] = true
	}
	assert.Zero(t, len(events)%100)
	assert.Len(t, bodies, len(events))
	assert.Greater(t, len(events)*StandardInput.Size, 32<<10, "deflate must not see a body twice in its window")
}
