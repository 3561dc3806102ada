package tail

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// related reports whether a rotation might turn the name original into path, as
// app.log becomes app.log.1 or app-2024.log.
func related(original, path string) bool {
	rest, found := strings.CutPrefix(path, stem(original))
	next, _ := utf8.DecodeRuneInString(rest)
	return found && !unicode.IsLetter(next) && !unicode.IsDigit(next)
}

// originalsOf returns the names that become path when a number or a date is added,
// as logrotate makes app.log.1 or app.log-20260102 of app.log.
func originalsOf(path string) (names []string) {
	const separators, digits = "._-", "0123456789"
	for i := len(strings.TrimRight(path, separators+digits)); i+1 < len(path); i++ {
		if strings.IndexByte(separators, path[i]) >= 0 && strings.IndexByte(digits, path[i+1]) >= 0 {
			names = append(names, path[:i])
		}
	}
	return names
}

func stem(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }

// clockGrain is the most by which two changes can differ and get the same time.
const clockGrain = 2 * time.Second

// A folder keeps a listing, so that a thousand truncations need not make a
// thousand.
type folder struct {
	dir      string
	modified time.Time // zero if a further change might not alter it
	paths    []string  // sorted
}

// relatives returns the paths that are related to path.
func (d *folder) relatives(path string) []string {
	d.list(filepath.Dir(path))
	return d.listedRelatives(path)
}

func (d *folder) list(dir string) {
	info, err := os.Stat(dir)
	if err != nil {
		*d = folder{} // a scan reports it
		return
	}
	if dir != d.dir || !info.ModTime().Equal(d.modified) {
		*d = folder{dir: dir}
		settled := time.Since(info.ModTime()) > clockGrain
		entries, err := os.ReadDir(dir)
		if settled && err == nil {
			d.modified = info.ModTime()
		}
		for _, entry := range entries {
			d.paths = append(d.paths, filepath.Join(dir, entry.Name()))
		}
	}
}

// listedRelatives is like relatives, as of the last listing.
func (d *folder) listedRelatives(path string) (found []string) {
	prefix := stem(path)
	for i, _ := slices.BinarySearch(d.paths, prefix); i < len(d.paths) && strings.HasPrefix(d.paths[i], prefix); i++ {
		if related(path, d.paths[i]) {
			found = append(found, d.paths[i])
		}
	}
	return found
}
