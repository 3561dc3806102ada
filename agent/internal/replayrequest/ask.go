package replayrequest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/internal/filesys"
)

// firstAnswerTimeout only passes if whatever holds the folder takes no requests.
const firstAnswerTimeout = 30 * time.Second

// Lock makes the caller the only one who replays in stateDir, until the result is closed.
func Lock(stateDir string) (io.Closer, error) {
	if storage.IsUnused(stateDir) {
		return nil, fmt.Errorf("no agent has run in %s: give the agent's own name, files and state folder", stateDir)
	}
	if err := filesys.CheckOwner(stateDir); err != nil {
		return nil, err
	}
	lock, err := filesys.LockSoon(mailbox(stateDir).path(lockFile))
	if errors.Is(err, filesys.ErrLocked) {
		return nil, fmt.Errorf("another replay is running: %w", err)
	}
	return lock, err
}

// Ask has the running agent replay the letters of sinks, and follows its answers.
// The caller holds the [Lock]. progress may be nil.
func Ask[R any](ctx context.Context, stateDir string, sinks []string, progress Progress) (report R, err error) {
	box, id := mailbox(stateDir), rand.Text()
	if err := box.write(requestFile, request{ID: id, Sinks: sinks}); err != nil {
		return report, err
	}
	defer box.remove(answerFile)
	defer box.remove(requestFile)

	for deadline, taken := time.Now().Add(firstAnswerTimeout), false; ; time.Sleep(checkInterval) {
		if ctx.Err() != nil {
			box.remove(requestFile)
		}
		running := storage.IsRunning(stateDir) // first, so as not to miss its last answer
		var latest answer[R]
		if box.read(answerFile, &latest) && latest.ID == id {
			if latest.Report != nil {
				return *latest.Report, latest.err()
			}
			if taken = true; progress != nil && latest.Total > 0 {
				progress(latest.Tried, latest.Total)
			}
		}
		switch {
		case !running:
			return report, errors.New("the agent stopped before it had finished: replay again for the letters that are left")
		case taken:
		case ctx.Err() != nil:
			return report, fmt.Errorf("the replay was interrupted: %w", context.Cause(ctx))
		case time.Now().After(deadline):
			return report, errors.New("the running agent does not answer: stop whatever holds its state folder, and replay again")
		}
	}
}

func (a *answer[R]) err() error {
	if a.Error == "" {
		return nil
	}
	return errors.New(a.Error)
}
