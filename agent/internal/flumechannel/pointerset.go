package flumechannel

const (
	// cellSize is less than the shortest put, so no two begin in one cell.
	cellSize  = 32
	pageCells = 4096
)

// A pointerSet has a bit for each cell of the log ranges that it touches. It therefore
// takes a 256th of their size, however small the events.
type pointerSet map[pointer]*[pageCells / 64]uint64

func (p pointer) cell() (page pointer, word int, bit uint64) {
	cell := p / cellSize
	return cell / pageCells, int(cell % pageCells / 64), 1 << (cell % 64)
}

func (s pointerSet) add(p pointer) {
	page, word, bit := p.cell()
	if s[page] == nil {
		s[page] = new([pageCells / 64]uint64)
	}
	s[page][word] |= bit
}

func (s pointerSet) has(p pointer) bool {
	page, word, bit := p.cell()
	bits := s[page]
	return bits != nil && bits[word]&bit != 0
}
