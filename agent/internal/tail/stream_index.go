package tail

import "path/filepath"

// An index finds the streams that a file could hold, without comparing it with all of
// them. Between two refreshes it may also have entries that are out of date.
type index struct {
	byInode  map[uint64][]*stream
	byStem   map[string][]*stream // of the origin, and of the last path
	byHead   map[headKey][]*stream
	dirs     set[string] // of those paths
	outdated bool
}

// A headKey finds a copy in another directory.
type headKey struct {
	stem string // without the directory
	head uint32
}

func (x *index) refresh(streams set[*stream]) {
	if x.dirs != nil && !x.outdated {
		return
	}
	*x = index{
		byInode: make(map[uint64][]*stream, len(streams)),
		byStem:  make(map[string][]*stream, len(streams)),
		byHead:  map[headKey][]*stream{},
		dirs:    set[string]{},
	}
	for s := range streams {
		x.add(s)
	}
	x.outdated = false
}

func (x *index) add(s *stream) {
	x.outdated = true // s may be under other keys too
	addOnce(x.byInode, s.id.Inode, s)
	for _, path := range []string{s.origin, s.path} {
		addOnce(x.byStem, stem(path), s)
		x.dirs.add(filepath.Dir(path))
	}
	if s.seen.distinctive() && (s.file == nil || s.file.unnamed) {
		addOnce(x.byHead, headKey{filepath.Base(stem(s.origin)), s.seen.Head}, s)
	}
}

// addOnce appends s to the list under key, unless it is already the last there.
func addOnce[K comparable](streams map[K][]*stream, key K, s *stream) {
	if list := streams[key]; len(list) == 0 || list[len(list)-1] != s {
		streams[key] = append(list, s)
	}
}
