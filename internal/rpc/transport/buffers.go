package transport

import (
	"math/bits"
	"slices"
	"sync"
	"weak"
)

// largeBufferSize is the size above which no call or connection keeps a buffer.
const largeBufferSize = 1 << 20

var largeBuffers bufferPool

// A bufferPool reuses the buffers of large calls, and lets the garbage collector take
// those that are not in use. With a [sync.Pool], one caller would come to hold a
// buffer for each processor and each agent.
type bufferPool struct {
	mu   sync.Mutex
	free []weak.Pointer[largeBuffer]
}

type largeBuffer struct{ bytes []byte }

func (p *bufferPool) get(size int) *largeBuffer {
	if buffer := p.takeFree(size); buffer != nil {
		return buffer
	}
	// Rounding up by as much as a quarter lets it serve the next call, if that is a little larger.
	step := 1 << (bits.Len(uint(size)) - 3)
	return &largeBuffer{make([]byte, 0, size+step-size%step)}
}

// takeFree also drops the buffers that it finds too small.
func (p *bufferPool) takeFree(size int) *largeBuffer {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, free := range slices.Backward(p.free) {
		p.free = p.free[:i]
		if buffer := free.Value(); buffer != nil && cap(buffer.bytes) >= size {
			return buffer
		}
	}
	return nil
}

func (p *bufferPool) put(buffer *largeBuffer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, weak.Make(buffer))
}
