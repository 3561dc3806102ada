package storage

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/millrace/internal/filesys"
)

// pointerSuffix ends the name of a file that holds the path of an agent's state directory.
const pointerSuffix = ".path"

// An Agent is the state directory of an agent that has run.
type Agent struct {
	Name, Dir string
	Running   bool
}

// Agents returns those that have a state directory below root, or a pointer there. With an
// error it still returns those that it could read.
func Agents(root string) (agents []Agent, err error) {
	root, err = filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	dirs, err := subdirs(root)
	for _, target := range pointers(root) {
		dirs = append(dirs, target)
	}
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		_, problem := os.Stat(filepath.Join(dir, lockFile))
		switch {
		case problem == nil:
			name, _ := url.PathUnescape(agentOf(dir)) // empty for a name that was cut within an escape
			agents = append(agents, Agent{Name: name, Dir: dir, Running: IsRunning(dir)})
		case errors.Is(problem, fs.ErrPermission):
			err = problem
		}
	}
	return agents, err
}

// WritePointer lets [Agents] find the state directory dir from another root. It removes the
// pointers there whose directories are gone.
func WritePointer(root, dir string) error {
	if absolute, err := filepath.Abs(root); err != nil || absolute == filepath.Dir(dir) {
		return err
	}
	if err := filesys.CheckOwner(NearestExisting(root)); err != nil {
		return err
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return err
	}
	for pointer, target := range pointers(root) {
		// An agent that is starting has not made its directory yet.
		if info, err := os.Stat(pointer); err == nil && Absent(target) && time.Since(info.ModTime()) > time.Minute {
			_ = os.Remove(pointer) // it does no harm
		}
	}
	return os.WriteFile(filepath.Join(root, digest(dir)+pointerSuffix), []byte(dir), 0o600)
}

// pointers returns the target of each pointer in root, by the pointer's path.
func pointers(root string) map[string]string {
	targets := map[string]string{}
	entries, _ := os.ReadDir(root) // the callers report that
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !strings.HasSuffix(entry.Name(), pointerSuffix) {
			continue
		}
		path := filepath.Join(root, entry.Name())
		if target, err := os.ReadFile(path); err == nil && filepath.IsAbs(string(target)) {
			targets[path] = string(target)
		}
	}
	return targets
}
