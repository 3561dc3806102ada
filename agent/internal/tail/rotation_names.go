package tail

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var archiveExtensions = []string{".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip"}

// uncompressed returns path without the extension that compression adds.
func uncompressed(path string) string {
	if ext := filepath.Ext(path); slices.Contains(archiveExtensions, ext) {
		return strings.TrimSuffix(path, ext)
	}
	return path
}

// stem returns the part of path that every rotation keeps: app of app.log and of
// app.log.2.gz. A longer number is taken for a date, which no rotation changes.
func stem(path string) string {
	const maxIndex = len(".999")
	path = uncompressed(path)
	ext := filepath.Ext(path)
	if len(ext) <= maxIndex && strings.Trim(ext, ".0123456789") == "" && ext != filepath.Base(path) {
		path = strings.TrimSuffix(path, ext)
		ext = filepath.Ext(path)
	}
	if ext == filepath.Base(path) || strings.ContainsFunc(ext, unicode.IsDigit) {
		return path
	}
	return strings.TrimSuffix(path, ext)
}

// stems returns the stem of each name that path may be a rotation or a copy of: path
// up to the end of each word of its last element.
func stems(path string) (found []string) {
	dir, name := filepath.Split(path)
	for i, r := range name {
		if i > 0 && !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			found = append(found, path[:len(dir)+i])
		}
	}
	return append(found, path)
}

// related reports whether a rotation might turn the name original into path, as
// app.log becomes app.log.1, app.old or app-2.log.
func related(original, path string) bool {
	return slices.Contains(stems(path), stem(original))
}

var (
	// What logrotate and the kubelet add to a name.
	numberSuffix = regexp.MustCompile(`^[._-][0-9][0-9._-]*$`)
	// What Log4j, Logback and lumberjack put before its extension. A bare number there
	// is as likely to name another instance's log.
	dateInfix = regexp.MustCompile(`^[._-][0-9]{4}-?[0-9]{2}-?[0-9]{2}[0-9T._-]*$`)
)

// isRotationOf reports whether path is almost certainly a rotation of original,
// as app.log.1, app.log-20260102.gz and app-2026-01-02.log are of app.log.
func isRotationOf(original, path string) bool {
	path = uncompressed(path)
	if suffix, found := strings.CutPrefix(path, original); found {
		return numberSuffix.MatchString(suffix)
	}
	rest, hasStem := strings.CutPrefix(path, stem(original))
	infix, hasExt := strings.CutSuffix(rest, filepath.Ext(original))
	return hasStem && hasExt && dateInfix.MatchString(infix)
}
