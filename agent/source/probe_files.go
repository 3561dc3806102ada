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

// An accessSummary reduces the checks of a directory's files, perhaps thousands, to one finding.
type accessSummary struct {
	files, failures int
	first           error
}

func (s *accessSummary) addFile(path string) {
	s.files++
	s.add(access.File(path, access.Read))
}

func (s *accessSummary) addIfRegular(path string) {
	info, err := os.Stat(path)
	s.add(err)
	if err == nil && info.Mode().IsRegular() {
		s.addFile(path)
	}
}

// add ignores a path that has disappeared since it was listed: Flume may still be running.
func (s *accessSummary) add(err error) {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return
	}
	s.failures++
	if s.first == nil {
		s.first = err
	}
}

func (s *accessSummary) finding(what string) component.Finding {
	found := component.Finding{Target: fmt.Sprintf("%s (files: %d)", what, s.files), Err: s.first}
	if s.failures > 1 {
		found.Err = fmt.Errorf("%w, and %d more errors", s.first, s.failures-1)
	}
	return found
}

func (s *spooldir) Probe(ctx context.Context) []component.Finding {
	target := "spool directory " + s.cfg.Dir
	mode := access.Read | access.Write
	if s.cfg.Markers && !s.cfg.Delete {
		mode = access.Read
	}
	if err := access.Dir(s.cfg.Dir, mode); err != nil {
		return []component.Finding{{Target: target, Err: err}}
	}
	var all accessSummary
	tracker, err := spool.Preview(ctx, s.cfg, func(path string, isDir bool) {
		if isDir {
			all.add(access.Dir(path, mode))
		} else {
			all.addFile(path)
		}
	})
	if err != nil {
		return []component.Finding{{Target: target, Err: err}}
	}
	return []component.Finding{all.finding(target), {Target: "tracker directory " + tracker, Err: access.MakeDir(tracker)}}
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
	var all accessSummary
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
	known, found.Err = tail.CountPositions(path)
	switch {
	case known > 0:
		found.Target += fmt.Sprintf(" (positions: %d)", known)
	case s.opts.SkipToEnd:
		found.Note = "there is no usable position, so the files' current content will be skipped"
	default:
		found.Note = "there is no usable position, so every file will be read from the beginning"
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
			inner.Err, inner.Note = nil, "not found in $PATH, so it must be a shell builtin, function or alias"
		}
		findings = append(findings, inner)
	}
	return findings
}

func probeProgram(name string) component.Finding {
	_, err := exec.LookPath(name)
	return component.Finding{Target: "program " + name, Err: errors.Unwrap(err)}
}
