// Package replayrequest lets another process ask a running agent to replay its dead
// letters, since the agent's sinks cannot be opened a second time. The two talk
// through files in the state folder, whose permissions then decide who may ask.
//
// The type parameter R is the agent's report, which travels as JSON.
package replayrequest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"example.com/millrace/internal/filesys"
)

const (
	lockFile    = "replay.lock" // held by whoever asks
	requestFile = "replay-request.v1.json"
	answerFile  = "replay-answer.v1.json"
)

// checkInterval is how often each side looks at the other's file during a replay.
const checkInterval = 100 * time.Millisecond

// Progress is told now and then how many of total letters have been tried.
type Progress = func(tried, total int64)

type request struct {
	ID    string   `json:"id"`
	Sinks []string `json:"sinks"`
}

type answer[R any] struct {
	ID    string `json:"id"`
	Tried int64  `json:"tried"`
	Total int64  `json:"total"`
	// Report is set at the end.
	Report *R     `json:"report,omitempty"`
	Error  string `json:"error,omitempty"`
}

// A mailbox is an agent's state folder.
type mailbox string

func (m mailbox) path(name string) string { return filepath.Join(string(m), name) }

func (m mailbox) write(name string, message any) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return filesys.Replace(m.path(name), m.path(name)+".tmp", data, 0o600)
}

func (m mailbox) read(name string, message any) (found bool) {
	data, err := os.ReadFile(m.path(name))
	return err == nil && json.Unmarshal(data, message) == nil
}

// remove may fail unnoticed, since a request ends with its sender's lock.
func (m mailbox) remove(name string) { _ = os.Remove(m.path(name)) }
