package batchsize

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func rejectThrice(t *testing.T, l *Limit, n int) Verdict {
	t.Helper()
	require.Equal(t, Retry, l.Rejected(n))
	require.Equal(t, Retry, l.Rejected(n))
	return l.Rejected(n)
}

func store(l *Limit, batches int) {
	for range batches {
		l.Stored()
	}
}

func TestThreeRejectionsHalveDownToOneEvent(t *testing.T) {
	l := New(100)
	for _, want := range []int{50, 25, 12, 6, 3, 1} {
		require.Equal(t, Shrunk, rejectThrice(t, l, l.Size()))
		require.Equal(t, want, l.Size())
	}
	require.Equal(t, Stuck, rejectThrice(t, l, 1))
	require.Equal(t, 1, l.Size())
}

func TestAShortBatchIsHalvedItself(t *testing.T) {
	l := New(100)
	rejectThrice(t, l, 10)
	require.Equal(t, 5, l.Size())
}

func TestALoneEventSaysNothingAboutSize(t *testing.T) {
	l := New(100)
	require.Equal(t, Stuck, rejectThrice(t, l, 1))
	require.Equal(t, 100, l.Size())
}

func TestASuccessEndsARunOfRejections(t *testing.T) {
	l := New(100)
	for range 5 {
		require.Equal(t, Retry, l.Rejected(100))
		require.Equal(t, Retry, l.Rejected(100))
		l.Stored()
	}
}

func TestAHundredSuccessesDoubleUpToTheStart(t *testing.T) {
	l := New(100)
	store(l, 70)
	rejectThrice(t, l, 60)
	for _, size := range []int{30, 60, 100, 100} {
		require.Equal(t, size, l.Size())
		store(l, 99)
		require.Equal(t, size, l.Size())
		l.Stored()
	}
}

func TestExtremeSizesStayValid(t *testing.T) {
	require.Equal(t, 1, New(0).Size())
	l := New(math.MaxInt)
	store(l, 100)
	require.Equal(t, math.MaxInt, l.Size())
}
