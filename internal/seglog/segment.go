package seglog

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// version is the format that this package writes, and the newest that it reads.
const version = 1

// maxNumber bounds event numbers, so that sums of them cannot overflow.
const maxNumber = 1 << 62

// A VersionError reports a file in a format newer than this program knows.
type VersionError struct {
	Path    string
	Version string
}

func (e *VersionError) Error() string {
	return fmt.Sprintf("%s has format version %s, and this Millrace reads only version %d: "+
		"run the newer release that wrote it", e.Path, e.Version, version)
}

// A segment is one file of records. Its metadata is in its name, which damage to the
// contents cannot affect, and which a rename changes atomically.
type segment struct {
	first  uint64 // the number of its first event
	serial uint64 // orders segments that begin at the same event
	key    uint64

	modified time.Time // of the file, if an earlier run wrote it

	// Log.mu guards these.
	end      uint64 // the number after its last event
	size     int64  // the bytes that may be read
	active   bool   // whether it may still grow
	deleted  bool   // whether FindDeleted has reported it
	reusable bool   // whether its file may become the spare
}

func (s *segment) name() string {
	return fmt.Sprintf("%016x-%016x-%016x.v%d.seg", s.first, s.serial, s.key, version)
}

// marker begins each of the segment's records. No sender can guess it, and no
// record left from an earlier use of the file has it.
func (s *segment) marker() uint64 { return s.key + s.serial }

var (
	anyVersionName = regexp.MustCompile(`\.v([0-9]+)\.seg$`)
	segmentName    = regexp.MustCompile(`^([0-3][0-9a-f]{15})-([0-9a-f]{16})-([0-9a-f]{16})\.v1\.seg$`)
)

// parseSegmentName returns nil for a name that is not a segment's.
func parseSegmentName(name string) *segment {
	match := segmentName.FindStringSubmatch(name)
	if match == nil {
		return nil
	}
	var numbers [3]uint64
	for i := range numbers {
		numbers[i], _ = strconv.ParseUint(match[i+1], 16, 64) // the pattern admits only what parses
	}
	return &segment{first: numbers[0], serial: numbers[1], key: numbers[2]}
}
