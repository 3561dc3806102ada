package agent

import (
	"context"

	"example.com/millrace/agent/internal/command"
	"example.com/millrace/agent/internal/supervisor"
)

// Skip moves up to count events from the head of a channel to the dead-letter file, and
// returns how many, even with an error. It is for events on which a sink fails or hangs.
// [Replay] puts them back at the end of the channel.
//
// If the agent that config describes is running, it is asked to do the work, and interrupts
// the channel's sinks for that. If not, Skip opens the channel.
func Skip(ctx context.Context, config Config, channel string, count int64) (int64, error) {
	return fromOutside(ctx, config, func(*Agent) bool { return true },
		func(stateDir string) (int64, error) {
			return command.Skip.Call(ctx, stateDir, command.SkipArgs{Channel: channel, Count: count}, nil)
		},
		func(_ *Agent, stopped supervisor.Offline) (int64, error) { return stopped.Skip(ctx, channel, count) })
}
