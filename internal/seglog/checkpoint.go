package seglog

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strconv"
)

const (
	checkpointName  = "checkpoint"
	checkpointMagic = "MILLRACE"
	// checkpointHead covers the magic, the version and the length of the body.
	checkpointHead = 16
	// minCheckpointSize is the smallest size of the file. It is overwritten in place,
	// which works on a full disk.
	minCheckpointSize = 4096
	// sectorSize is the most that a disk writes whole or not at all.
	sectorSize = 512
	// maxCheckpoint has space for four million open transactions.
	maxCheckpoint = 64 << 20
)

var errBadCheckpoint = errors.New("it is damaged, or belongs to another log")

// A checkpoint only prevents duplicates: without it, events that are committed but
// still in a segment are delivered again.
type checkpoint struct {
	key       uint64
	end       uint64 // the log had at least this many events
	committed spanSet
}

func (l *Log) encodeCheckpoint() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	data := be.AppendUint32([]byte(checkpointMagic), version)
	data = be.AppendUint32(data, uint32(16+16*len(l.committed)))
	data = be.AppendUint64(be.AppendUint64(data, l.key), l.end)
	for _, s := range l.committed {
		data = be.AppendUint64(be.AppendUint64(data, s.first), s.end)
	}
	return be.AppendUint32(data, checksum(data))
}

func decodeCheckpoint(path string, data []byte) (checkpoint, error) {
	if len(data) < checkpointHead || !bytes.HasPrefix(data, []byte(checkpointMagic)) {
		return checkpoint{}, errBadCheckpoint
	}
	sumAt := checkpointHead + int64(be.Uint32(data[12:]))
	if sumAt+4 > int64(len(data)) || be.Uint32(data[sumAt:]) != checksum(data[:sumAt]) {
		return checkpoint{}, errBadCheckpoint
	}
	// The version is checked after the checksum, or damage could look like a newer format.
	if v := be.Uint32(data[8:]); v != version {
		return checkpoint{}, &VersionError{Path: path, Version: strconv.FormatUint(uint64(v), 10)}
	}
	body := data[checkpointHead:sumAt]
	if len(body) == 0 || len(body)%16 != 0 || be.Uint64(body[8:]) >= maxNumber {
		return checkpoint{}, errBadCheckpoint
	}
	c := checkpoint{key: be.Uint64(body), end: be.Uint64(body[8:])}
	for body = body[16:]; len(body) > 0; body = body[16:] {
		s := span{be.Uint64(body), be.Uint64(body[8:])}
		if s.end > c.end {
			return checkpoint{}, errBadCheckpoint
		}
		c.committed.add(s)
	}
	return c, nil
}

func (l *Log) readCheckpoint() (checkpoint, error) {
	path := l.path(checkpointName)
	file, err := l.opts.FS.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return checkpoint{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.NewSectionReader(file, 0, maxCheckpoint))
	if err != nil {
		return checkpoint{}, err
	}
	return decodeCheckpoint(path, data)
}

// saveCheckpoint writes the checkpoint if it has changed. While the maintenance
// goroutine runs, no other calls it.
func (l *Log) saveCheckpoint() error {
	data := l.encodeCheckpoint()
	if bytes.Equal(data, l.maintenance.saved) {
		return nil
	}
	padded := make([]byte, max(len(data), minCheckpointSize))
	copy(padded, data)
	if err := l.writeFile(checkpointName, bytes.NewReader(padded)); err != nil {
		if l.opts.OnCheckpointError != nil {
			l.opts.OnCheckpointError()
		}
		return err
	}
	l.maintenance.saved = data
	return nil
}

// writeCheckpointUnsynced saves the commits well enough to survive a crash of the
// process. It ignores errors, which the next saveCheckpoint reports. Only the
// maintenance goroutine calls it.
func (l *Log) writeCheckpointUnsynced() {
	data := l.encodeCheckpoint()
	if len(data) > sectorSize {
		return // a power cut could tear it at any time until the next save
	}
	if file, err := l.opts.FS.OpenFile(l.path(checkpointName), os.O_RDWR); err == nil {
		_, _ = file.WriteAt(data, 0)
		_ = file.Close()
	}
}

// restoreCheckpoint has the next save write the checkpoint if someone has deleted it.
// If the segments went too, it is all that tells the next Open of their events.
func (l *Log) restoreCheckpoint() {
	if l.isMissing(checkpointName) {
		l.maintenance.saved = nil
	}
}
