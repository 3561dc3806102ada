package transport

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALargeBufferServesOneCallAtATimeUntilItIsCollected(t *testing.T) {
	const size = 3 << 20
	var l bufferPool
	first := l.get(size)
	require.NotSame(t, first, l.get(size))

	l.put(first)
	require.Same(t, first, l.get(size+1000))
	l.put(first)
	require.GreaterOrEqual(t, cap(l.get(2*size).bytes), 2*size)
	runtime.KeepAlive(first)

	l.put(l.get(size))
	runtime.GC()
	require.Nil(t, l.takeFree(size))
}
