package tail

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/plural"
)

// unmatchedTimeout is how long a group may have no file, as it does during a rotation.
const unmatchedTimeout = 3 * time.Second

// The conditions, which [component.Health.Update] completes.
var (
	unreadableFiles = component.Condition{
		Kind: "unreadable_files", NextStep: "Let the agent's user read them, or leave them out of the group's pattern.",
	}
	missingDirectory = component.Condition{
		Kind: "directory_unreadable", Summary: "a group's directory does not exist",
		NextStep: "Create or mount the directory, or correct its path in filegroups or logDir.",
	}
	noMatchingFiles = component.Condition{
		Kind: "no_matching_files", Summary: "a group's pattern matches no file",
		NextStep: "Check that the log is being written, and the pattern in filegroups: the file name is a regular expression, not a glob.",
	}
	unreachableFiles = component.Condition{
		Kind: "unreachable_files", Summary: "files that may have unread lines cannot be reached",
		NextStep: "Mount their file system again, or restore the agent's access to their directory.",
	}
	polling = component.Condition{
		Kind: "polling", Summary: "file notifications are unavailable; polling the directories",
		NextStep: "Raise the sysctls fs.inotify.max_user_watches and fs.inotify.max_user_instances, and restart the agent.",
	}
	positionsNotSaved = component.Condition{
		Kind: "positions_not_saved", Summary: "positions cannot be saved, so a restart would repeat lines",
		NextStep: checkPositionFile,
	}
	positionFileOutdated = component.Condition{
		Kind: "position_file_outdated", Summary: "Flume's position file cannot be written",
		NextStep: checkPositionFile,
	}
)

const checkPositionFile = "Check that the position file's directory has free space, and that the agent's user may write to it."

// reportConditions raises or clears the conditions that a scan detects.
func (t *Follower) reportConditions() {
	unreadable := maps.Clone(t.layout.failed)
	t.opts.Failures.Add(int64(len(unreadable)))
	for _, f := range t.files {
		err := f.err
		if f.archive != nil {
			err = cmp.Or(err, f.archive.refusal)
		}
		if err != nil && (f.group != nil || t.mayBeRotation(f)) {
			unreadable[f.path] = fmt.Errorf("%s: %w", f.path, err)
		}
	}
	var first error
	if len(unreadable) > 0 {
		first = unreadable[slices.Min(slices.Collect(maps.Keys(unreadable)))]
	}
	condition := unreadableFiles
	condition.Summary = plural.Count(len(unreadable), "path") + " cannot be read"
	t.opts.Health.Update(condition, first)

	var missing error
	if len(t.layout.missing) > 0 {
		missing = fmt.Errorf("no such directory: %q", t.layout.missing)
	}
	t.opts.Health.Update(missingDirectory, missing)
	t.opts.Health.Update(polling, t.watcher.err)
}

// noteUnmatched records the groups for which l has no file, unless another condition
// explains that.
func (t *Follower) noteUnmatched(l *listing) {
	if t.opts.ContainerLogs {
		return // a node need not have any of the chosen pods
	}
	since := map[string]time.Time{}
	for i := range t.opts.Groups {
		g := &t.opts.Groups[i]
		matched := slices.ContainsFunc(l.matching, func(e entry) bool { return e.group == g })
		// A file that matches several groups is listed under the first.
		if matched || len(l.failed)+len(l.missing) > 0 || slices.ContainsFunc(l.matching, func(e entry) bool { return g.Matches(e.name) }) {
			continue
		}
		since[g.Name] = cmp.Or(t.unmatchedSince[g.Name], t.now())
	}
	t.unmatchedSince = since
}

func (t *Follower) reportUnmatched() {
	var groups []string
	for _, g := range t.opts.Groups {
		if since, ok := t.unmatchedSince[g.Name]; ok && t.now().Sub(since) >= unmatchedTimeout {
			groups = append(groups, fmt.Sprintf("group %s in %s", g.Name, g.Dir))
		}
	}
	var err error
	if len(groups) > 0 {
		err = fmt.Errorf("no file matches %q", groups)
	}
	t.opts.Health.Update(noMatchingFiles, err)
}
