package transport

import (
	"math/bits"
	"slices"
	"sync"
	"weak"
)

// largeBuffer is the size above which no call or connection keeps a buffer.
const largeBuffer = 1 << 20

var largeBuffers lender

// A lender has the buffers for large calls, and loses to the garbage collector
// those that are not in use. With a [sync.Pool], one caller would come to hold a
// buffer for each processor and each agent.
type lender struct {
	mu   sync.Mutex
	free []weak.Pointer[loan]
}

type loan struct{ bytes []byte }

func (l *lender) borrow(size int) *loan {
	if used := l.takeFree(size); used != nil {
		return used
	}
	// Rounding up by as much as a quarter lets it serve the next call, if that is a little larger.
	step := 1 << (bits.Len(uint(size)) - 3)
	return &loan{make([]byte, 0, size+step-size%step)}
}

// takeFree also forgets the buffers that it passes for being too small.
func (l *lender) takeFree(size int) *loan {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, free := range slices.Backward(l.free) {
		l.free = l.free[:i]
		if used := free.Value(); used != nil && cap(used.bytes) >= size {
			return used
		}
	}
	return nil
}

func (l *lender) giveBack(used *loan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.free = append(l.free, weak.Make(used))
}
