package transport

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALargeBufferServesOneCallAtATimeUntilItIsCollected(t *testing.T) {
	const size = 3 << 20
	var l lender
	first := l.borrow(size)
	require.NotSame(t, first, l.borrow(size))

	l.giveBack(first)
	require.Same(t, first, l.borrow(size+1000))
	l.giveBack(first)
	require.GreaterOrEqual(t, cap(l.borrow(2*size).bytes), 2*size)
	runtime.KeepAlive(first)

	l.giveBack(l.borrow(size))
	runtime.GC()
	require.Nil(t, l.takeFree(size))
}
