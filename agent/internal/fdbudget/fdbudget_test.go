package fdbudget

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func acquireAll(s *Share) (n int) {
	for s.TryAcquire() {
		n++
	}
	return n
}

func TestTheSizeLeavesEnoughForTheRestOfTheAgent(t *testing.T) {
	for limit, want := range map[uint64]int{16: 1, 64: 16, 1024: 512, math.MaxUint64: maxSize} {
		assert.Equal(t, want, sizeFor(limit), "limit %d", limit)
	}
}

func TestEveryShareGetsOneDescriptor(t *testing.T) {
	b := New(10)
	assert.Equal(t, 10, acquireAll(b.Join()))
	assert.Equal(t, 1, acquireAll(b.Join()))
}

func TestAShareGivesBackOnlyWhileAnotherIsShort(t *testing.T) {
	b := New(10)
	first, second := b.Join(), b.Join()
	acquireAll(first)
	assert.Zero(t, first.Excess())

	acquireAll(second)
	assert.Equal(t, 5, first.Excess())
	assert.Zero(t, second.Excess())
	for range 5 {
		first.Release()
	}
	assert.Equal(t, 4, acquireAll(second))
	assert.Zero(t, first.Excess())
}

func TestCloseReturnsWhatAShareHolds(t *testing.T) {
	b := New(10)
	first := b.Join()
	acquireAll(first)
	first.Close()
	assert.Equal(t, 10, acquireAll(b.Join()))
}

func TestConnectionsGetWhatCanBeSpared(t *testing.T) {
	for limit, want := range map[uint64]int{16: 0, 64: 0, 1024: 384, 65536: 40960} {
		assert.Equal(t, want, socketsFor(limit), "limit %d", limit)
	}
}
