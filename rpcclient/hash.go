package rpcclient

import "strings"

// Keys are placed by rendezvous hashing: each goes to the host that gives it the
// highest score, so adding or removing a host moves only that host's keys.
//
// Every program and every version must place a key alike, so these functions
// never change.

// owner returns the index of the host that the key with this hash goes to.
func owner(key uint64, hosts []*host) (best int) {
	var highest uint64
	for i, h := range hosts {
		if score := mix(key ^ h.seed); score > highest {
			best, highest = i, score
		}
	}
	return best
}

// hashName gives a host's seed. Going by the name lets keys follow a host to a new
// address.
func hashName(name string) uint64 { return mix(hashText(strings.ToLower(name))) }

// hashText is 64-bit FNV-1a. Package hash/fnv would need a copy of text.
func hashText(text string) uint64 {
	hash := uint64(14695981039346656037)
	for i := range len(text) {
		hash = (hash ^ uint64(text[i])) * 1099511628211
	}
	return hash
}

// mix is SplitMix64's finalizer, which lets each bit of x change every other.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
