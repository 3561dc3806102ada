package channel

import (
	"iter"
	"slices"
	"sort"

	"example.com/millrace/agent/component"
)

// A heldReceipt is the receipt of a batch that is neither saved nor fully committed.
type heldReceipt struct {
	span
	receipt     *component.Receipt // nil once released
	uncommitted int
}

// receipts lists the receipts that a memory channel holds, in event order.
type receipts []heldReceipt

func (rs *receipts) hold(batch span, receipt *component.Receipt) {
	receipt.Hold()
	*rs = append(*rs, heldReceipt{span: batch, receipt: receipt, uncommitted: batch.len()})
}

// overlapping yields the receipts that are still held and have events in s.
func (rs receipts) overlapping(s span) iter.Seq[*heldReceipt] {
	return func(yield func(*heldReceipt) bool) {
		for i := sort.Search(len(rs), func(i int) bool { return rs[i].end > s.first }); i < len(rs) && rs[i].first < s.end; i++ {
			if rs[i].receipt != nil && !yield(&rs[i]) {
				return
			}
		}
	}
}

// commit releases the receipts whose last events are in s.
func (rs *receipts) commit(s span) {
	for r := range rs.overlapping(s) {
		r.uncommitted -= r.intersect(s).len()
		if r.uncommitted == 0 {
			r.release()
		}
	}
	for len(*rs) > 0 && (*rs)[0].receipt == nil {
		*rs = (*rs)[1:]
	}
}

// saved releases the receipts of the batches that end in s, which is now on disk.
func (rs *receipts) saved(s span) {
	for r := range rs.overlapping(s) {
		if r.end <= s.end && !r.receipt.SkipDisk() {
			r.release()
		}
	}
	*rs = slices.DeleteFunc(*rs, func(r heldReceipt) bool { return r.receipt == nil })
}

func (r *heldReceipt) release() {
	r.receipt.Release()
	r.receipt = nil
}

// discard tells the sources that they must read their batches again.
func (rs *receipts) discard() {
	for _, r := range *rs {
		if r.receipt != nil {
			r.receipt.Discard()
		}
	}
	*rs = nil
}

// without yields the parts of s that are not in a batch whose receipt is excluded.
func (rs receipts) without(s span, excluded func(*component.Receipt) bool) iter.Seq[span] {
	return func(yield func(span) bool) {
		for r := range rs.overlapping(s) {
			if !excluded(r.receipt) {
				continue
			}
			if s.first < r.first && !yield(span{s.first, r.first}) {
				return
			}
			s.first = r.end
		}
		if s.first < s.end {
			yield(s)
		}
	}
}
