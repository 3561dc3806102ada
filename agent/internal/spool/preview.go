package spool

import (
	"context"
	"os"
	"path/filepath"
)

// Preview visits the files that a spool would consider and the subdirectories that it
// would enter, and returns its tracker's directory. It opens no file, and changes
// nothing. A subdirectory that cannot be listed is only visited.
func Preview(ctx context.Context, cfg Config, visit func(path string, isDir bool)) (trackerDir string, err error) {
	if err := cfg.resolve(); err != nil {
		return "", err
	}
	(&Spool{cfg: cfg}).preview(ctx, "", visit)
	return cfg.TrackerDir, ctx.Err()
}

func (s *Spool) preview(ctx context.Context, dir string, visit func(path string, isDir bool)) {
	items, _ := os.ReadDir(s.path(dir))
	for _, item := range items {
		name := filepath.Join(dir, item.Name())
		switch {
		case ctx.Err() != nil:
			return
		case item.IsDir() && s.enters(dir, item.Name()):
			visit(s.path(name), true)
			s.preview(ctx, name, visit)
		case !item.IsDir() && s.wants(item.Name()):
			if info, err := os.Stat(s.path(name)); err != nil || info.Mode().IsRegular() {
				visit(s.path(name), false)
			}
		}
	}
}
