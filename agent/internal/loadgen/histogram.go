package loadgen

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

// Each doubling of a duration is cut into 1<<precision buckets.
const precision = 7

// A Histogram counts durations to within 0.4%, in a fixed 57 KiB. It is safe
// for concurrent use.
type Histogram struct {
	counts [(64 - precision) << precision]atomic.Uint64
}

// Record counts d, which must not be negative.
func (h *Histogram) Record(d time.Duration) {
	shift := max(bits.Len64(uint64(d))-precision-1, 0)
	h.counts[shift<<precision+int(d>>shift)].Add(1)
}

// Quantile returns the duration that the fraction q of those recorded do not
// exceed, or 0 if there are none.
func (h *Histogram) Quantile(q float64) time.Duration {
	var total, seen uint64
	for i := range h.counts {
		total += h.counts[i].Load()
	}
	rank := max(uint64(math.Ceil(q*float64(total))), 1)
	for i := range h.counts {
		seen += h.counts[i].Load()
		if seen >= rank {
			shift := max(i>>precision-1, 0)
			return time.Duration(i-shift<<precision)<<shift + (1<<shift)/2 // the middle of the bucket
		}
	}
	return 0
}
