package takeover

import (
	"errors"
	"fmt"
	"os"

	"example.com/millrace/agent/internal/access"
	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/internal/filesys"
)

// CheckFormat fails if the data directories hold a Flume channel that can never be taken
// over. Other errors may be temporary while Flume is running, so they are reported only
// at the start.
func CheckFormat(data []string) error {
	err := flumechannel.Check(flumechannel.Dirs{Data: data})
	if errors.Is(err, flumechannel.ErrEncrypted) || errors.Is(err, flumechannel.ErrFormat) {
		return withRemedy(err)
	}
	return nil
}

// Probe says what [Takeover.Run] would do, and changes nothing. If the directories hold
// no Flume files, it returns no note and no error. A running Flume is a note and not an
// error, since users run the check before they stop Flume.
func (t *Takeover) Probe() (note string, err error) {
	if present, _ := flumechannel.HasLogs(t.Flume.Data...); !present { // the channel reports a directory that cannot be read
		return "", withRemedy(t.checkOrphanedCheckpoint())
	}
	if err := flumechannel.Check(t.Flume); err != nil {
		return "", withRemedy(err)
	}
	plan, err := planMoves(t.Flume)
	if err != nil {
		return "", err
	}
	note = "the start will take it over"
	var size int64
	for _, m := range plan {
		if info, err := os.Stat(m.from); err == nil && m.kind == moveLog {
			size += info.Size()
		}
	}
	if free, err := t.Options.FS.Free(t.Flume.Data[0]); err == nil && free-t.Options.MinFree < size {
		note += fmt.Sprintf("; its events may need up to %d bytes, and only %d are free above minimumRequiredSpace",
			size, max(0, free-t.Options.MinFree))
	}
	for _, dir := range t.Flume.Data {
		path := storage.FlumeLock(dir)
		if !storage.Exists(path) {
			continue
		}
		if err := access.File(path, access.Read|access.Write); err != nil {
			return "", err
		}
		switch err := storage.CheckFlumeStopped(dir); {
		case errors.Is(err, filesys.ErrLocked):
			return note + "; Flume is running on it now, and must stop first", nil
		case err != nil:
			return note + "; Flume's lock file exists, so make sure that Flume has stopped first", nil //nolint:nilerr // that is the finding
		}
	}
	return note, nil
}

// checkOrphanedCheckpoint is for data directories that hold no Flume logs. It fails if
// Flume's checkpoint still lists events, which a start would otherwise skip silently.
func (t *Takeover) checkOrphanedCheckpoint() error {
	if !t.OwnCheckpoint {
		return nil
	}
	return flumechannel.Check(t.Flume)
}
