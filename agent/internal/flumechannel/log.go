package flumechannel

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
)

// format is the version that this package reads.
const format = 3

var (
	// ErrEncrypted means that a log is encrypted.
	ErrEncrypted = errors.New("is encrypted, and Millrace cannot read that")
	// ErrFormat means that a log is not in the format of Flume 1.3 to 1.11.
	ErrFormat = errors.New("is not in the format of Flume 1.3 to 1.11")
)

// A log is one file of records.
type log struct {
	id   uint32
	path string
	end  int64 // where the padding begins
	// marks are where the log ended at the last two checkpoints that touched it.
	marks [2]mark
}

type mark struct{ order, position int64 }

// findLogs returns the logs by number, if all of them can be read.
func findLogs(dirs []string) (map[uint32]*log, error) {
	files, err := DataFiles(dirs...)
	if err != nil {
		return nil, err
	}
	logs := map[uint32]*log{}
	for _, file := range files {
		if !file.IsLog {
			continue
		}
		if other := logs[file.ID]; other != nil {
			return nil, fmt.Errorf("%s and %s have the same number in their names, which two logs of one channel cannot; list only one channel's directories in dataDirs", other.path, file.Path)
		}
		l := &log{id: file.ID, path: file.Path}
		if err := l.inspect(); err != nil {
			return nil, err
		}
		logs[l.id] = l
	}
	return logs, nil
}

func (l *log) inspect() error {
	file, err := os.Open(l.path)
	if err != nil {
		return err
	}
	w := window{log: l, file: file}
	defer w.close()
	if l.end, err = endOfRecords(file); err != nil {
		return err
	}
	version, encrypted, metaErr := l.readMeta()
	head, err := w.at(0, headSize)
	_, plain := parseRecord(head)
	switch {
	case err != nil:
		return err
	case l.end > math.MaxInt32:
		return fmt.Errorf("%s %w: it is longer than 2 GiB", l.path, ErrFormat)
	case metaErr == nil && encrypted:
		return fmt.Errorf("%s %w", l.path, ErrEncrypted)
	case metaErr == nil && version == format, plain, l.end == 0:
		return nil // plain records need nothing from the .meta file
	case len(head) >= 4 && (be.Uint32(head) == 1 || be.Uint32(head) == 2):
		return fmt.Errorf("%s %w: it has format %d, of Flume 1.2 or earlier", l.path, ErrFormat, be.Uint32(head))
	}
	return fmt.Errorf("%s %w: %w", l.path, ErrFormat, cmp.Or(metaErr, fmt.Errorf("it has format %d", version)))
}

func (l *log) readMeta() (version int64, encrypted bool, err error) {
	byTag := map[int]int64{}
	if err := readMessage(l.path+".meta", func(f field) { byTag[f.tag] = f.number }); err != nil {
		return 0, false, err
	}
	l.marks = [2]mark{{position: byTag[3], order: byTag[4]}, {position: byTag[6], order: byTag[7]}}
	_, encrypted = byTag[5]
	return byTag[1], encrypted, nil
}

// endOfRecords returns the size of a log without its padding. That is exact, as a whole
// record ends with a zero.
func endOfRecords(file *os.File) (int64, error) {
	end, err := file.Seek(0, io.SeekEnd)
	block := make([]byte, windowSize)
	for err == nil && end > 0 {
		block = block[:min(end, windowSize)]
		_, err = file.ReadAt(block, end-int64(len(block)))
		for i := len(block) - 1; i >= 0; i, end = i-1, end-1 {
			if block[i] != opFill {
				return end, err
			}
		}
	}
	return end, err
}
