package hdfs

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/plural"
)

// The kinds of the sink's conditions.
const (
	conditionUnfinished = "unfinished_files"
	conditionMisplaced  = "storage_policy_ignored"
	conditionJournal    = "state_not_saved"
)

// A fileCondition is the files that have one kind of problem now. It is safe for
// concurrent use.
type fileCondition struct {
	kind    string
	summary string // follows the number of files

	mu     sync.Mutex
	causes map[string]error // by URL
}

func newFileCondition(kind, summary string) *fileCondition {
	return &fileCondition{kind: kind, summary: summary, causes: map[string]error{}}
}

func (c *fileCondition) add(e entry, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.causes[e.url()] = cause
}

func (c *fileCondition) remove(e entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.causes, e.url())
}

// first returns the number of files, and the problem of the first by name.
func (c *fileCondition) first() (files int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.causes) == 0 {
		return 0, nil
	}
	url := slices.Min(slices.Collect(maps.Keys(c.causes)))
	return len(c.causes), fmt.Errorf("%s: %w", url, c.causes[url])
}

// report raises or clears the condition.
func (c *fileCondition) report(health *component.Health) {
	files, err := c.first()
	if err == nil {
		health.Clear(c.kind)
		return
	}
	health.Raise(component.Condition{Kind: c.kind, Summary: plural.Count(files, "file") + " " + c.summary, Err: err})
}
