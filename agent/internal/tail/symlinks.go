package tail

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
)

var digits = regexp.MustCompile(`[0-9]+`)

// seriesOf returns what path has in common with the names that differ from it only in
// their numbers, as app-20270101.log and app-20270102.log do.
func seriesOf(path string) string {
	dir, name := filepath.Split(uncompressed(path))
	return dir + digits.ReplaceAllString(name, "0")
}

// precedes reports whether a has lower numbers than b, which is in the same series.
func precedes(a, b string) bool {
	return slices.CompareFunc(digits.FindAllString(uncompressed(a), -1), digits.FindAllString(uncompressed(b), -1), func(x, y string) int {
		return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
	}) < 0
}

// findMissedTargets returns the files that a link may have led to while it was not observed:
// those that are numbered between an earlier target and its present one.
func (t *Follower) findMissedTargets(l *listing) map[string]logInfo {
	present := make(map[string]entry, len(l.targets)) // by the link's name
	for _, e := range l.targets {
		present[e.name] = e
	}
	earliest := map[string]string{} // the lowest earlier target, by the link's name
	for s := range t.streams {
		e, isLink := present[s.name]
		if isLink && s.origin != e.path && seriesOf(s.origin) == seriesOf(e.path) && precedes(s.origin, cmp.Or(earliest[s.name], e.path)) {
			earliest[s.name] = s.origin
		}
	}
	if len(earliest) == 0 {
		return nil
	}
	links := map[string][]entry{} // by the series of their targets
	for name, path := range earliest {
		series := seriesOf(path)
		links[series] = append(links[series], present[name])
	}
	missed := map[string]logInfo{}
	for _, path := range l.others {
		for _, e := range links[seriesOf(path)] {
			if precedes(earliest[e.name], path) && precedes(path, e.path) {
				missed[path] = logInfo{e.group, e.name, uncompressed(path)}
			}
		}
	}
	return missed
}
