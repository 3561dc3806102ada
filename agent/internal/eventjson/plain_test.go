package eventjson

import (
	"bytes"
	"slices"
	"testing"
)

func TestThePlainPrefixEndsAtTheFirstByteThatIsNot(t *testing.T) {
	for pair := range 1 << 16 {
		for at := range 10 {
			text := bytes.Repeat([]byte("a"), 11)
			text[at], text[at+1] = byte(pair), byte(pair>>8)
			want := slices.IndexFunc(append(text, 0), func(c byte) bool { return !plain[c] })
			if got := plainPrefix(text); got != want {
				t.Fatalf("%q: got %d, want %d", text, got, want)
			}
		}
	}
}
