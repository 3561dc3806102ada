package hdfs

import (
	"fmt"
	"sync"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/plural"
)

// The kinds of the sink's conditions.
const (
	conditionUnfinished = "unfinished_files"
	conditionMisplaced  = "storage_policy_ignored"
	conditionJournal    = "state_not_saved"
	conditionUnshared   = "open_files_not_shared"
)

// What the user should do about those conditions, and about the sink's failures.
const (
	nextStepUnfinished  = "Check that the file system is up, and that the sink's user may rename files there. The sink keeps trying."
	nextStepMisplaced   = "Run hdfs mover on the directory, to put the replicas where its policy says."
	nextStepNoNameNode  = "Start the NameNode, or correct its address in hdfs.path. On a secure cluster, check the principal and keytab."
	nextStepNoDataNodes = "Run hdfs dfsadmin -report, and check that DataNodes are live, have space, and can be reached from this host."
)

// A fileCondition tracks the files that have one kind of problem. It is safe for
// concurrent use.
type fileCondition struct {
	kind     string
	summary  string // follows the number of files
	nextStep string
	causes   sync.Map // from URL to error
}

func (c *fileCondition) add(e entry, cause error) { c.causes.Store(e.url(), cause) }

func (c *fileCondition) remove(e entry) { c.causes.Delete(e.url()) }

// example returns the number of files, and the problem of one of them.
func (c *fileCondition) example() (files int, err error) {
	var first string // by name, so that the example stays the same from one report to the next
	for key, cause := range c.causes.Range {
		files++
		if url := key.(string); err == nil || url < first {
			first, err = url, fmt.Errorf("%s: %w", url, cause.(error))
		}
	}
	return files, err
}

// report raises or clears the condition.
func (c *fileCondition) report(health *component.Health) {
	files, err := c.example()
	health.Update(component.Condition{Kind: c.kind, Summary: plural.Count(files, "file") + " " + c.summary, NextStep: c.nextStep}, err)
}
