package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"example.com/millrace/agent/plan"
)

const (
	// DefaultReloadInterval is how often an agent looks for a change in its files.
	DefaultReloadInterval = 5 * time.Second
	// DefaultStopTimeout is how long Docker waits before it kills a container.
	DefaultStopTimeout = 10 * time.Second
	// DefaultDeadLetterLimit is the size at which the dead-letter file is full.
	DefaultDeadLetterLimit = 256 << 20
)

// Config is what an agent is made from.
type Config struct {
	// Options name the configuration. An empty StateDir means [DefaultStateDir].
	plan.Options

	// FailFast makes Run stop and return an error when a component panics.
	// Without it the component is restarted.
	FailFast bool
	// ReloadInterval is how often the files are checked for a change. Zero means
	// DefaultReloadInterval, and a negative value means never.
	ReloadInterval time.Duration
	// StopTimeout is how long a stop may take. Only a channel that is still saving its
	// events takes longer. Zero means DefaultStopTimeout.
	StopTimeout time.Duration
	// DeadLetterLimit is the size in bytes at which the dead-letter file is full. A
	// sink or source with a dead letter then waits for space. Zero means
	// DefaultDeadLetterLimit, and a negative value means no limit.
	DeadLetterLimit int64
}

// DefaultStateDir returns the directory below which agents keep their state unless
// told otherwise: $STATE_DIRECTORY, which systemd sets, or else
// ~/.local/state/millrace.
func DefaultStateDir() (string, error) {
	if dirs := filepath.SplitList(os.Getenv("STATE_DIRECTORY")); len(dirs) > 0 {
		return dirs[0], nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("there is no default state directory (%w): name one, with --state-dir or STATE_DIRECTORY", err)
	}
	return filepath.Join(home, ".local", "state", "millrace"), nil
}
