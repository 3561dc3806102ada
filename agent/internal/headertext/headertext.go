// Package headertext writes an event's headers the way Java prints a map.
package headertext

import (
	"slices"

	"example.com/millrace/event"
)

// fewHeaders is the largest number for which comparing every pair is quicker than a map.
const fewHeaders = 32

// Append appends headers to dst as {k1=v1, k2=v2}, in their order and without
// escapes. Of a repeated key only the last is written.
func Append(dst []byte, headers event.Headers) []byte {
	var last map[string]int
	if len(headers) > fewHeaders {
		last = make(map[string]int, len(headers))
		for i, h := range headers {
			last[h.Key] = i
		}
	}
	dst = append(dst, '{')
	separator := ""
	for i, h := range headers {
		sameKey := func(later event.Header) bool { return later.Key == h.Key }
		if last != nil && last[h.Key] != i || last == nil && slices.ContainsFunc(headers[i+1:], sameKey) {
			continue
		}
		dst = append(append(dst, separator...), h.Key...)
		dst = append(append(dst, '='), h.Value...)
		separator = ", "
	}
	return append(dst, '}')
}
