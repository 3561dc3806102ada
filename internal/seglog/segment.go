package seglog

import (
	"fmt"
	"regexp"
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

const segmentNameFormat = "%016x-%016x-%016x.v1.seg"

func (s *segment) name() string { return fmt.Sprintf(segmentNameFormat, s.first, s.serial, s.key) }

// marker begins each of the segment's records. No sender can guess it, and no
// record left from an earlier use of the file has it.
func (s *segment) marker() uint64 { return s.key + s.serial }

var anyVersionName = regexp.MustCompile(`\.v([0-9]+)\.seg$`)

// parseSegmentName returns nil for a name that is not a segment's.
func parseSegmentName(name string) *segment {
	s := new(segment)
	_, err := fmt.Sscanf(name, segmentNameFormat, &s.first, &s.serial, &s.key)
	if err != nil || s.name() != name || s.first >= maxNumber {
		return nil
	}
	return s
}
