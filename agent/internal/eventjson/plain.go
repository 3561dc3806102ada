package eventjson

import "math/bits"

// plain marks the bytes that stand for themselves in a string.
var plain = func() (table [256]bool) {
	for c := ' '; c <= '~'; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// plainPrefix counts the plain bytes that text starts with, eight at a time.
func plainPrefix[T string | []byte](text T) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(text); n += 8 {
		t := text[n : n+8]
		word := uint64(t[0]) | uint64(t[1])<<8 | uint64(t[2])<<16 | uint64(t[3])<<24 |
			uint64(t[4])<<32 | uint64(t[5])<<40 | uint64(t[6])<<48 | uint64(t[7])<<56
		// Each term sets the high bit of one kind of byte that is not plain. A
		// carry can mark others too, but only after the first.
		controls, beyondTilde := word-' '*ones, word|(word+ones)
		quotes, backslashes := (word^'"'*ones)-ones, (word^'\\'*ones)-ones
		if marks := (controls | beyondTilde | quotes | backslashes) & highBits; marks != 0 {
			return n + bits.TrailingZeros64(marks)/8
		}
	}
	for n < len(text) && plain[text[n]] {
		n++
	}
	return n
}
