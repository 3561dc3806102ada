package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/access"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/internal/seglog"
)

func (f *file) Probe(context.Context) (findings []component.Finding) {
	for _, dir := range f.dirs.Data {
		findings = append(findings, component.Finding{Target: "data directory " + dir, Err: probeDataDir(dir)})
	}
	if findings[0].Err == nil && storage.Absent(f.dirs.Data...) {
		findings[0].Note = "it does not exist yet: " + storage.AbsentHint
	}
	if findings[0].Err == nil {
		findings[0].Err = f.probeSpace()
	}
	if note, err := f.takeover().Probe(); note != "" || err != nil {
		findings = append(findings, component.Finding{Target: "Flume's file channel", Note: note, Err: err})
	}
	return findings
}

// probeSpace fails if every data directory has less than minimumRequiredSpace free.
func (f *file) probeSpace() error {
	var most int64
	for _, dir := range f.dirs.Data {
		free, err := f.options.FS.Free(storage.NearestExisting(dir))
		if err != nil || free >= f.options.MinFree {
			return nil //nolint:nilerr // the channel also runs when free space cannot be determined
		}
		most = max(most, free)
	}
	return fmt.Errorf("%w: %d bytes are free, and minimumRequiredSpace is %d", seglog.ErrNoSpace, most, f.options.MinFree)
}

func probeDataDir(dir string) error {
	own := storage.LogDir(dir)
	if err := cmp.Or(storage.CheckOwner(dir), access.MakeDir(dir), access.MakeDir(own)); err != nil {
		return err
	}
	entries, _ := seglog.OS{}.List(own) // there may be no such directory yet
	for _, entry := range entries {
		// A running agent removes files as it goes.
		if err := access.File(filepath.Join(own, entry.Name), access.Read|access.Write); errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}
