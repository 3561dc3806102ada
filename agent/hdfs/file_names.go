package hdfs

import (
	"errors"
	"fmt"
	"path"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"example.com/millrace/agent/internal/bucketpath"
	"example.com/millrace/event"
)

// naming maps each event to a bucket, and holds the settings for file names.
type naming struct {
	dir, prefix              *bucketpath.Template
	base                     string // what a relative directory is relative to
	inUsePrefix, inUseSuffix string
	ending                   string
	limits                   pathLimits
	fixedDir                 string // all events go in it or below it
}

// fixedPrefix is fixedDir with a slash at the end.
func (n *naming) fixedPrefix() string { return strings.TrimSuffix(n.fixedDir, "/") + "/" }

// recordsDir holds the sink's own files. Hadoop, Hive and Spark skip names that begin with
// an underscore.
func (n *naming) recordsDir() string { return path.Join(n.fixedDir, bucketpath.RecordsDir) }

// isChosenByEvent reports whether other events could have paths that are not refused.
// limited is as [fileSystem.refusal] returns it.
func (n *naming) isChosenByEvent(limited string) bool {
	if !n.dir.DependsOnEvent() && !n.prefix.DependsOnEvent() {
		return false
	}
	return limited == "" || limited != n.fixedDir && strings.HasPrefix(limited, n.fixedPrefix())
}

// appendKey appends the key of e's bucket, which is its directory, a slash and its prefix.
// split is the index of that slash.
func (n *naming) appendKey(dst []byte, e *event.Event) (key []byte, split int, err error) {
	if key, err = n.dir.Append(dst, e); err != nil {
		return dst, 0, err
	}
	split = len(key)
	if key, err = n.prefix.Append(append(key, '/'), e); err != nil {
		return dst, 0, err
	}
	return key, split, nil
}

// A series generates the names of one bucket's files. It is safe for concurrent use.
type series struct {
	*naming
	dir, prefix string

	mu     sync.Mutex
	number int64 // the latest
}

func (n *naming) seriesOf(e *event.Event) (*series, error) {
	key, split, err := n.appendKey(nil, e)
	if err != nil {
		return nil, err
	}
	return n.newSeries(string(key), split)
}

// newSeries fails if the names are invalid on the file system.
func (n *naming) newSeries(key string, split int) (*series, error) {
	s := &series{naming: n, dir: n.base + key[:split+1], prefix: key[split+1:], number: time.Now().UnixMilli()}
	inUse, final := s.names(s.number)
	if err := n.limits.check(inUse); err != nil {
		return nil, err
	}
	return s, n.limits.check(final)
}

func (s *series) names(number int64) (inUse, final string) {
	name := s.prefix + "." + strconv.FormatInt(number, 10) + s.ending
	return path.Clean(s.dir + s.inUsePrefix + name + s.inUseSuffix), path.Clean(s.dir + name)
}

func (s *series) next() int64 { return s.skip(0, 0) }

// skip returns a number above floor, and more than gap above all earlier ones.
func (s *series) skip(floor, gap int64) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.number = max(s.number+gap, floor) + 1
	return s.number
}

// pathLimits say which paths a file system accepts.
type pathLimits struct {
	nameBytes, pathBytes, depth int
	illegal                     string // characters
	reserved                    string // a name
}

// maxNameBytes is the usual limit of one name, on local disks and in HDFS.
const maxNameBytes = 255

func localLimits() pathLimits {
	limits := pathLimits{nameBytes: maxNameBytes, pathBytes: 4095, depth: 2048, illegal: "\x00"}
	switch runtime.GOOS {
	case "darwin":
		limits.pathBytes = 1023
	case "windows":
		limits.illegal += `<>"|?*:`
	}
	return limits
}

func (l pathLimits) check(file string) error {
	switch {
	case len(file) > l.pathBytes:
		return fmt.Errorf("the path has %d bytes, and the limit is %d", len(file), l.pathBytes)
	case strings.Count(file, "/") > l.depth:
		return fmt.Errorf("the path is more than %d directories deep", l.depth)
	case !utf8.ValidString(file):
		return errors.New("the path is not UTF-8")
	}
	_, names, _ := strings.Cut(file, "/") // without any drive letter
	for name := range strings.SplitSeq(names, "/") {
		switch at := strings.IndexAny(name, l.illegal); {
		case len(name) > l.nameBytes:
			return fmt.Errorf("a name in the path has %d bytes, and the limit is %d", len(name), l.nameBytes)
		case at >= 0:
			return fmt.Errorf("the file system does not allow %q in a name", name[at])
		case name != "" && name == l.reserved:
			return fmt.Errorf("the file system reserves the name %s", name)
		}
	}
	return nil
}
