package config

import "strings"

// nearest returns the key that the folded name most resembles, or the zero Spec if
// none is close enough to be a useful guess.
func nearest(name string, keys []Key) (best Spec) {
	bestDistance := 0
	for _, key := range keys {
		spec := key.Spec()
		for _, known := range append([]string{spec.Name}, spec.Aliases...) {
			d, ok := resemblance(name, fold(known))
			if ok && (best.Name == "" || d < bestDistance) {
				best, bestDistance = spec, d
			}
		}
	}
	return best
}

// resemblance returns how many edits would turn known into name, and whether
// they are few enough for that to be likely.
func resemblance(name, known string) (edits int, ok bool) {
	// Only the prefix of a family can be misspelt.
	if prefix, isFamily := strings.CutSuffix(known, "."+placeholder); isFamily {
		dot := strings.LastIndexByte(name, '.')
		if dot < 0 {
			return 0, false
		}
		name, known = name[:dot], prefix
	}
	// A key at the wrong depth has a prefix too many or too few.
	if strings.HasSuffix(name, "."+known) || strings.HasSuffix(known, "."+name) {
		return 1, true
	}
	// A long prefix in common, as in flume.monitoring., does not make two keys similar.
	for {
		first, rest, nested := strings.Cut(known, ".")
		if !nested || !strings.HasPrefix(name, first+".") {
			break
		}
		name, known = name[len(first)+1:], rest
	}
	limit := max(1, len(known)/3)
	if len(name) > len(known)+limit {
		return 0, false
	}
	edits = editDistance(name, known)
	return edits, edits <= limit
}

// editDistance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func editDistance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			replace := old[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
