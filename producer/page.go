package producer

import (
	"math/bits"
	"sync"
)

const (
	smallestPage = 64
	largestPage  = 64 << 10 // of those that records share
	// Sizes of page go up in this many steps for each doubling, so that rounding
	// up wastes under a quarter.
	stepBits = 2
)

// A page is memory that records are cut from.
type page struct {
	data    []byte
	records int // not yet released
	home    *sync.Pool
}

// An arena lends memory for records. Small ones share a page, and a large one
// has its own. Free pages wait in pools, so a busy producer reuses them and an
// idle one loses them to the garbage collector.
type arena struct {
	sharedSize int
	shared     *page              // being filled, or nil
	free       map[int]*sync.Pool // by size
}

func newArena(maxBytes int) arena {
	return arena{sharedSize: min(max(maxBytes/8, smallestPage), largestPage), free: map[int]*sync.Pool{}}
}

// alloc returns an empty slice with room for n bytes, and the page to release.
func (a *arena) alloc(n int) ([]byte, *page) {
	pg := a.shared
	switch {
	case n > a.sharedSize/4:
		pg = a.newPage(n)
	case pg == nil || cap(pg.data)-len(pg.data) < n:
		pg = a.newPage(a.sharedSize)
		a.shared = pg
	}
	start := len(pg.data)
	pg.data = pg.data[:start+n]
	pg.records++
	return pg.data[start : start : start+n], pg
}

func (a *arena) newPage(size int) *page {
	step := 1 << max(bits.Len(uint(size))-1-stepBits, 0)
	size = (size + step - 1) / step * step
	pool := a.free[size]
	if pool == nil {
		pool = new(sync.Pool)
		a.free[size] = pool
	}
	if pg, ok := pool.Get().(*page); ok {
		return pg
	}
	return &page{data: make([]byte, 0, size), home: pool}
}

// release gives back one record's part of pg.
func (a *arena) release(pg *page) {
	if pg.records--; pg.records > 0 {
		return
	}
	if pg == a.shared {
		a.shared = nil
	}
	pg.data = pg.data[:0]
	pg.home.Put(pg)
}
