package replayrequest

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/pace"
)

// requestCheckInterval is how often an agent looks for a request.
const requestCheckInterval = time.Second

// A Handler replays the letters of sinks. Its report is good even with an error.
type Handler[R any] func(ctx context.Context, sinks []string, progress Progress) (R, error)

// Serve answers the requests of [Ask], one at a time, until ctx ends.
func Serve[R any](ctx context.Context, stateDir string, log *slog.Logger, replay Handler[R]) {
	box := mailbox(stateDir)
	for served := ""; pace.Sleep(ctx, requestCheckInterval); {
		if asked, ok := box.pending(); ok && asked.ID != served {
			served = asked.ID
			replay.serve(ctx, box, asked, log)
		}
	}
}

// pending returns the request, if its sender is still waiting.
func (m mailbox) pending() (asked request, ok bool) {
	ok = m.read(requestFile, &asked) && filesys.IsLocked(m.path(lockFile))
	return asked, ok
}

func (h Handler[R]) serve(ctx context.Context, box mailbox, asked request, log *slog.Logger) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var mu sync.Mutex // guards current
	current := answer[R]{ID: asked.ID}
	var replaying sync.WaitGroup
	defer replaying.Wait()
	replaying.Go(func() {
		report, err := h(ctx, asked.Sinks, func(tried, total int64) {
			mu.Lock()
			defer mu.Unlock()
			current.Tried, current.Total = tried, total
		})
		mu.Lock()
		defer mu.Unlock()
		if current.Report = &report; err != nil {
			current.Error = err.Error()
		}
	})
	for sent := (answer[R]{}); sent.Report == nil; {
		time.Sleep(checkInterval)
		if pending, ok := box.pending(); !ok || pending.ID != asked.ID {
			cancel(errors.New("the request was withdrawn"))
		}
		mu.Lock()
		latest := current
		mu.Unlock()
		if latest == sent {
			continue
		}
		if err := box.write(answerFile, latest); err == nil || ctx.Err() != nil {
			sent = latest
		} else {
			log.Warn("cannot answer a request for a replay", "error", err)
		}
	}
}
