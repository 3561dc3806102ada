package tail

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"example.com/millrace/agent/internal/javaregex"
)

// A Group is the files in some directories whose names match a pattern.
type Group struct {
	Name string
	// Dir is absolute. In it * stands for any part of one name, and ** for any number
	// of directories, unless a directory has exactly that path.
	Dir     string
	Pattern *javaregex.Regexp
	// Excludes, if set, reports whether to leave out a directory that Dir matches.
	Excludes func(dir string) bool
}

// Base returns the part of Dir before any wildcard.
func (g *Group) Base() string {
	star := strings.IndexByte(g.Dir, '*')
	if star < 0 {
		return g.Dir
	}
	if _, err := os.Stat(g.Dir); err == nil {
		return g.Dir
	}
	return filepath.Dir(g.Dir[:star+1])
}

// Directories returns the directories that Dir matches now.
func (g *Group) Directories() []string { return g.directories(func(string, error) {}) }

// directories calls searched for each directory in which it looked for others.
func (g *Group) directories(searched func(dir string, err error)) []string {
	base := g.Base()
	if base == g.Dir {
		return []string{base}
	}
	var opts []doublestar.GlobOption
	if strings.Contains(g.Dir, "**") {
		opts = append(opts, doublestar.WithNoFollow()) // links can form a loop
	}
	pattern := strings.TrimPrefix(globOf(g.Dir[len(base):]), "/") + "/"
	dirs, _ := doublestar.Glob(searchFS{base, searched}, pattern, opts...) // globOf gives only valid patterns
	for i, dir := range dirs {
		dirs[i] = filepath.Join(base, dir)
	}
	return slices.DeleteFunc(dirs, g.excludes)
}

func (g *Group) excludes(dir string) bool { return g.Excludes != nil && g.Excludes(dir) }

// Follows reports whether a file at that absolute path would belong to any group.
func (o *Options) Follows(path string) bool {
	return slices.ContainsFunc(o.Groups, func(g Group) bool { return g.Matches(path) })
}

// Matches reports whether the file called path would belong to the group.
func (g *Group) Matches(path string) bool {
	dir := filepath.Dir(path)
	if dir != g.Dir && !doublestar.MatchUnvalidated(globOf(g.Dir), filepath.ToSlash(dir)) || g.excludes(dir) {
		return false
	}
	found, _ := g.Pattern.MatchString(filepath.Base(path)) // a scan reports the error
	return found
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// globOf returns dir as a pattern in which only * is special.
func globOf(dir string) string { return globEscaper.Replace(filepath.ToSlash(dir)) }

// A searchFS is the tree below base. It tells which directories a search reads.
type searchFS struct {
	base     string
	searched func(dir string, err error)
}

func (searchFS) Open(string) (fs.File, error) { return nil, errors.ErrUnsupported }

func (s searchFS) Stat(name string) (fs.FileInfo, error) { return os.Stat(filepath.Join(s.base, name)) }

func (s searchFS) ReadDir(name string) ([]fs.DirEntry, error) {
	dir := filepath.Join(s.base, name)
	entries, err := os.ReadDir(dir)
	s.searched(dir, err)
	return entries, err
}
