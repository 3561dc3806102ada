package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/access"
	"example.com/millrace/agent/internal/spool"
	"example.com/millrace/agent/internal/tail"
	"example.com/millrace/internal/filesys"
)

// A survey sums up the paths of one folder, of which there may be thousands.
type survey struct {
	files, faults int
	first         error
}

func (s *survey) addFile(path string) {
	s.files++
	s.add(access.File(path, access.Read))
}

func (s *survey) addIfRegular(path string) {
	info, err := os.Stat(path)
	s.add(err)
	if err == nil && info.Mode().IsRegular() {
		s.addFile(path)
	}
}

// add overlooks a path that has gone since it was listed, as it may under Flume.
func (s *survey) add(err error) {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return
	}
	if s.faults++; s.first == nil {
		s.first = err
	}
}

func (s *survey) finding(what string) component.Finding {
	found := component.Finding{Target: fmt.Sprintf("%s (files: %d)", what, s.files), Err: s.first}
	if s.faults > 1 {
		found.Err = fmt.Errorf("%w, and %d more like it", s.first, s.faults-1)
	}
	return found
}

func (s *spooldir) Probe(ctx context.Context) []component.Finding {
	target := "spool folder " + s.cfg.Dir
	mode := access.Read | access.Write
	if s.cfg.Markers && !s.cfg.Delete {
		mode = access.Read
	}
	if err := access.Dir(s.cfg.Dir, mode); err != nil {
		return []component.Finding{{Target: target, Err: err}}
	}
	var all survey
	tracker, err := spool.Preview(ctx, s.cfg, func(path string, isFolder bool) {
		if isFolder {
			all.add(access.Dir(path, mode))
		} else {
			all.addFile(path)
		}
	})
	if err != nil {
		return []component.Finding{{Target: target, Err: err}}
	}
	return []component.Finding{all.finding(target), {Target: "tracker folder " + tracker, Err: access.MakeDir(tracker)}}
}

func (s *taildir) Probe(ctx context.Context) (findings []component.Finding) {
	for _, group := range s.opts.Groups {
		findings = append(findings, probeGroup(ctx, group))
	}
	return append(findings, s.probePositions())
}

func probeGroup(ctx context.Context, group tail.Group) component.Finding {
	target := "group " + group.Name + " in " + group.Dir
	if err := access.Dir(group.Base(), access.Read); err != nil {
		return component.Finding{Target: target, Err: err}
	}
	var all survey
	for _, dir := range group.Directories() {
		entries, err := os.ReadDir(dir)
		all.add(err)
		for _, entry := range entries {
			if ctx.Err() != nil {
				return component.Finding{Target: target, Err: ctx.Err()}
			}
			matches, err := group.Pattern.Match([]byte(entry.Name()))
			all.add(err)
			if matches {
				all.addIfRegular(filepath.Join(dir, entry.Name()))
			}
		}
	}
	found := all.finding(target)
	if all.files == 0 {
		found.Note = "no file matches yet"
	}
	return found
}

func (s *taildir) probePositions() component.Finding {
	path := s.opts.PositionFile
	found := component.Finding{Target: "position file " + path, Err: cmp.Or(filesys.CheckOwnerIfRoot(path), access.ReplaceFile(path))}
	if found.Err != nil {
		return found
	}
	var known int
	if known, found.Err = tail.CountPositions(path); known > 0 {
		found.Target += fmt.Sprintf(" (positions: %d)", known)
	} else if s.opts.SkipToEnd {
		found.Note = "there is no usable position, so what the files hold now will be skipped"
	} else {
		found.Note = "there is no usable position, so every file will be read from the top"
	}
	return found
}

// execFirstProgram matches the first word of a command, if no shell would expand it.
var execFirstProgram = regexp.MustCompile(`^[\w./-]+(\s|$)`)

// Probe shows no argument, since one may hold a secret.
func (s *execSource) Probe(context.Context) []component.Finding {
	findings := []component.Finding{probeProgram(s.args[0])}
	if first := strings.TrimSpace(execFirstProgram.FindString(s.command)); first != "" && strings.HasSuffix(s.shell, "c") {
		inner := probeProgram(first)
		if inner.Err != nil && !strings.Contains(first, "/") {
			inner.Err, inner.Note = nil, "it is not in $PATH, so the shell has to know it"
		}
		findings = append(findings, inner)
	}
	return findings
}

func probeProgram(name string) component.Finding {
	_, err := exec.LookPath(name)
	return component.Finding{Target: "program " + name, Err: errors.Unwrap(err)}
}
