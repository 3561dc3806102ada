package tail

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// maxLinks limits how many symbolic links are followed, in case they form a loop.
const maxLinks = 40

// A fileStat is a file's size and modification time, which show when it has changed.
type fileStat struct {
	Size     int64
	Modified time.Time
}

func statOf(info fs.FileInfo) fileStat { return fileStat{info.Size(), info.ModTime()} }

func (s fileStat) equal(other fileStat) bool {
	return s.Size == other.Size && s.Modified.Equal(other.Modified)
}

// An entry is a regular file under one name.
type entry struct {
	id    fileID
	stat  fileStat
	path  string // with every link resolved
	group *Group // nil if none matches
	name  string // the path that group matches
}

// statEntry fails with [fs.ErrNotExist] unless path is a regular file.
func statEntry(path string) (entry, error) {
	info, err := os.Stat(path)
	if err != nil {
		return entry{}, err
	}
	if !info.Mode().IsRegular() {
		return entry{}, fs.ErrNotExist
	}
	id, err := idAt(path, info)
	return entry{id: id, stat: statOf(info), path: path}, err
}

// resolve returns path with every link resolved, even if its end does not exist, as
// in the middle of a rotation.
func resolve(path string) string {
	for range maxLinks {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved
		}
		dir, err := filepath.EvalSymlinks(filepath.Dir(path))
		if err != nil {
			return path
		}
		path = filepath.Join(dir, filepath.Base(path))
		target, err := os.Readlink(path)
		if err != nil {
			return path
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		path = target
	}
	return path
}

// nearestDirectory returns dir, or its closest ancestor that exists.
func nearestDirectory(dir string) (string, fs.FileInfo, error) {
	for {
		info, err := os.Stat(dir)
		if !isAbsent(err) || dir == filepath.Dir(dir) {
			return dir, info, err
		}
		dir = filepath.Dir(dir)
	}
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// A groupDir is a directory of a group, spelled as that group has it.
type groupDir struct {
	group *Group
	dir   string
}

// A layout says which changes in the directories matter. Its keys are resolved paths.
type layout struct {
	groups  map[string][]groupDir // by directory, in the order of the groups
	targets map[string]entry      // by the target of each matching link: its group and name
	parents set[string]           // directories in which a group's directory may appear
	failed  map[string]error      // directories and files that could not be examined
	missing []string              // groups' directories that do not exist
}

// match returns the group that has the resolved path, if any, and its name there.
func (l *layout) match(path string) (*Group, string) {
	base := filepath.Base(path)
	for _, in := range l.groups[filepath.Dir(path)] {
		found, err := in.group.Pattern.MatchString(base)
		if err != nil {
			l.failed[path] = err
		}
		if found {
			return in.group, filepath.Join(in.dir, base)
		}
	}
	return nil, ""
}

// A listing is what is in the groups' directories, and beside the files that are followed.
type listing struct {
	layout
	matching   []entry
	others     []string    // the paths that no group matches
	listed     set[string] // directories
	incomplete bool        // it began before all of them were watched
}

// list reads the groups' directories, the directories that their links lead to, and those
// in more. ignore says which paths to leave out.
func list(groups []Group, more set[string], ignore func(path string) bool) *listing {
	l := &listing{
		layout: layout{groups: map[string][]groupDir{}, targets: map[string]entry{}, parents: set[string]{}, failed: map[string]error{}},
		listed: set[string]{},
	}
	for i := range groups {
		l.addGroup(&groups[i])
	}
	for _, dir := range slices.Sorted(maps.Keys(l.groups)) {
		l.read(dir, ignore)
	}
	for target := range l.targets {
		more.add(filepath.Dir(target))
	}
	for dir := range more {
		l.read(dir, ignore)
	}
	return l
}

func (l *listing) addGroup(g *Group) {
	base := g.Base()
	if info, err := os.Stat(base); isAbsent(err) || err == nil && !info.IsDir() {
		l.missing = append(l.missing, base)
		l.watchAncestor(base)
		return
	}
	dirs := g.directories(func(dir string, err error) {
		if err == nil {
			l.parents.add(resolve(dir))
		} else if !isAbsent(err) {
			l.failed[resolve(dir)] = err
		}
	})
	for _, dir := range dirs {
		resolved := resolve(dir)
		l.groups[resolved] = append(l.groups[resolved], groupDir{g, dir})
	}
}

// watchAncestor has the nearest ancestor of dir watched, since dir does not exist.
func (l *listing) watchAncestor(dir string) {
	if parent, _, err := nearestDirectory(dir); err == nil {
		l.parents.add(resolve(parent))
	}
}

func (l *listing) read(dir string, ignore func(string) bool) {
	if l.listed.has(dir) {
		return
	}
	entries, err := os.ReadDir(dir)
	if isAbsent(err) {
		return
	}
	l.listed.add(dir)
	if err != nil {
		l.failed[dir] = err
	}
	for _, found := range entries {
		path := filepath.Join(dir, found.Name())
		if found.IsDir() || ignore(path) {
			continue
		}
		group, name := l.match(path)
		switch {
		case group != nil:
			l.addMatching(entry{path: path, group: group, name: name}, found.Type() == fs.ModeSymlink)
		case found.Type().IsRegular():
			l.others = append(l.others, path)
		}
	}
}

func (l *listing) addMatching(e entry, isLink bool) {
	if isLink {
		e.path = resolve(e.path)
		l.targets[e.path] = e
	}
	found, err := statEntry(e.path)
	switch {
	case err == nil:
		found.group, found.name = e.group, e.name
		l.matching = append(l.matching, found)
	case !isAbsent(err):
		l.failed[e.path] = err
	case isLink:
		l.watchAncestor(filepath.Dir(e.path))
	}
}

// failedAt reports whether the listing may have missed path because of an error.
func (l *layout) failedAt(path string) bool {
	return l.failed[path] != nil || l.failed[filepath.Dir(path)] != nil
}
