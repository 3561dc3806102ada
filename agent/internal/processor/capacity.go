package processor

import (
	"math"

	"example.com/millrace/agent/component"
)

// Capacity implements [component.Bounded].
func (p *Processor) Capacity() component.Size {
	smallest := component.Size{Events: math.MaxInt, Bytes: math.MaxInt}
	for _, c := range p.channels {
		if !p.Requires(c) {
			continue
		}
		fill := c.Fill()
		if fill.Capacity > 0 {
			smallest.Events = int(min(fill.Capacity, int64(smallest.Events)))
		}
		if fill.ByteCapacity > 0 {
			smallest.Bytes = int(min(fill.ByteCapacity, int64(smallest.Bytes)))
		}
	}
	return smallest
}
