//go:build !unix

package fdbudget

import "math"

// openFileLimit returns no limit, as Windows allows millions of handles.
func openFileLimit() uint64 { return math.MaxUint64 }
