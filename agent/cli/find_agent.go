package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/millrace/agent"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/agent/plan"
)

const findHelp = `

Run it as the agent's user. Where only one agent runs it needs no flags. Otherwise
give any of the agent's -n, -f and --state-dir.`

// serviceStateDir is that of the Debian package, whose service has it in $STATE_DIRECTORY.
var serviceStateDir = "/var/lib/millrace"

var errNoAgent = errors.New("no agent is running")

// rememberStateDir lets commands without flags find an agent that has its own --state-dir.
func rememberStateDir(opts plan.Options) {
	if opts.StateDir == "" {
		return
	}
	root, rootErr := agent.DefaultStateDir()
	dir, err := storage.StateDir(opts.StateDir, opts.Agent, opts.Files)
	err = cmp.Or(rootErr, err)
	if err == nil {
		err = storage.WritePointer(root, dir)
	}
	if err != nil {
		opts.Logger.Debug("commands such as status will need --state-dir to find this agent", "error", err)
	}
}

// stoppedOptions returns the options with which a command loads a stopped agent itself,
// after findRunning has failed with notFound.
func (f *stateFlags) stoppedOptions(e *env, notFound error) (opts plan.Options, err error) {
	if !errors.Is(notFound, errNoAgent) {
		return opts, notFound
	}
	if f.name == "" || len(f.files) == 0 {
		return opts, usagef("%w\nfor a stopped agent, give its -n NAME -f FILE", notFound)
	}
	opts, err = f.options(e)
	if err == nil && opts.StateDir == "" {
		opts.StateDir, err = agent.DefaultStateDir()
	}
	if err == nil {
		warnAboutScript(opts)
	}
	return opts, err
}

// findRunning returns the state directory of the only running agent that the flags match.
// If there is none, the error wraps errNoAgent.
func (f *stateFlags) findRunning() (stateDir string, err error) { return f.find(false) }

// find is like findRunning. With orStopped, it considers stopped agents if none is running.
// It loads no configuration, so that it works while a file has an error.
func (f *stateFlags) find(orStopped bool) (stateDir string, err error) {
	roots, err := f.roots()
	if err != nil {
		return "", err
	}
	var all []storage.Agent
	var unreadable error
	for _, root := range roots {
		agents, err := storage.Agents(root)
		unreadable = cmp.Or(unreadable, err)
		for _, a := range agents {
			if !slices.Contains(all, a) { // one root may point into the other
				all = append(all, a)
			}
		}
	}
	running := slices.DeleteFunc(slices.Clone(all), func(a storage.Agent) bool { return !a.Running })
	chosen := slices.DeleteFunc(slices.Clone(running), f.excludes)
	if len(chosen) == 0 && orStopped {
		chosen = slices.DeleteFunc(all, f.excludes)
	}
	switch {
	case len(chosen) == 1:
		return chosen[0].Dir, nil
	case len(chosen) > 1:
		return "", usagef("there are several agents: choose one with its -n NAME, -f FILE or --state-dir DIR%s", listAgents(chosen))
	case len(running) > 0:
		return "", fmt.Errorf("%w with those flags; leave them out, or use the flags of one of these running agents:%s", errNoAgent, listAgents(running))
	case errors.Is(unreadable, fs.ErrPermission):
		return "", fmt.Errorf("%w that this user can reach: run this as the agent's user (%w)", errNoAgent, unreadable)
	}
	return "", errors.Join(fmt.Errorf("%w in %s: start it, or run this as its user and with its --state-dir",
		errNoAgent, strings.Join(roots, " or ")), unreadable)
}

// roots returns the directories below which to look for agents.
func (f *stateFlags) roots() ([]string, error) {
	if f.stateDir != "" {
		return []string{f.stateDir}, nil
	}
	var roots []string
	root, err := agent.DefaultStateDir()
	if err == nil {
		roots = append(roots, root)
	}
	if os.Getenv("STATE_DIRECTORY") == "" && storage.Exists(serviceStateDir) {
		return append(roots, serviceStateDir), nil
	}
	return roots, err
}

// excludes reports whether -n or -f names another agent than a.
func (f *stateFlags) excludes(a storage.Agent) bool {
	if len(f.files) == 0 {
		return f.name != "" && f.name != a.Name
	}
	dir, err := storage.StateDir(filepath.Dir(a.Dir), cmp.Or(f.name, a.Name), f.files)
	return err != nil || dir != a.Dir
}

func listAgents(agents []storage.Agent) string {
	var list strings.Builder
	for _, a := range agents {
		fmt.Fprintf(&list, "\n  -n %s --state-dir %s", a.Name, filepath.Dir(a.Dir))
	}
	return list.String()
}
