package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/command"
	"example.com/millrace/agent/internal/control"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/agent/internal/supervisor"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/ownlog"
)

// fromOutside calls one of two functions, depending on whether the agent that config
// describes is running. If it is not, it cannot start until that returns.
func fromOutside[Result any](ctx context.Context, config Config, needsState func(*Agent) bool,
	ifRunning func(stateDir string) (Result, error), ifStopped func(*Agent, supervisor.Offline) (Result, error),
) (none Result, err error) {
	a, err := New(ctx, config)
	if err != nil {
		return none, err
	}
	defer a.logQueue.Flush()
	dir := a.supervisor.StateDir()
	if storage.Absent(dir) && needsState(a) {
		return none, fmt.Errorf("no agent has run in %s: give the name, configuration files and state directory that the agent ran with", dir)
	}
	if err := filesys.CheckOwner(dir); err != nil {
		return none, err
	}
	lock, err := storage.LockState(dir, a.log)
	if errors.Is(err, filesys.ErrLocked) {
		return ifRunning(dir)
	}
	if err != nil {
		return none, err
	}
	defer lock.Close()
	offline := supervisor.Offline{Supervisor: a.supervisor}
	result, err := ifStopped(a, offline)
	return result, errors.Join(err, offline.Close(ctx))
}

func (a *Agent) serveCommands(ctx context.Context) {
	handlers := append(command.Handlers(a.supervisor), replayCommand.Handle(a.serveReplay), command.Status.Handle(a.serveStatus))
	control.Serve(ctx, a.supervisor.StateDir(), ownlog.NewLimited(a.log), handlers)
}

func (a *Agent) serveStatus(context.Context, control.None, func(control.None)) (command.Report, error) {
	s := a.Status()
	report := command.Report{
		Agent: s.Name, Time: time.Now(), State: string(s.State), Draining: s.Draining, Problems: []command.Problem{},
		DeadLetters: s.DeadLetters.Events, DeadLettersAtDestinations: s.DeadLetters.AtDestinations,
		Reloaded: s.Reload.Time, ReloadError: textOf(s.Reload.Err),
	}
	for _, p := range s.Problems() {
		report.Problems = append(report.Problems, reportProblem(p))
	}
	for role, c := range s.Components() {
		report.Components = append(report.Components, reportComponent(role, c))
	}
	return report, nil
}

func reportProblem(p Problem) command.Problem {
	report := command.Problem{
		Role: string(p.Role), Name: p.Name, Type: p.Type, Kind: p.Kind, Severity: string(p.Severity),
		Since: p.Since, Cause: p.Summary, Detail: textOf(p.Err), NextStep: p.NextStep,
	}
	if p.Loss != nil {
		report.Lost = &command.Amount{Events: p.Loss.Events, Bytes: p.Loss.Bytes}
	}
	return report
}

// progressCounters name the counter that shows each role's rate.
var progressCounters = map[Role]string{
	RoleSource: "EventAcceptedCount", RoleChannel: "EventPutSuccessCount", RoleSink: "EventDrainSuccessCount",
}

func reportComponent(role Role, c component.Status) command.Component {
	report := command.Component{
		Role: string(role), Name: c.Name, Type: c.Type, Started: c.Started, Channels: c.Channels, Events: c.Counts[progressCounters[role]],
		Lag: c.Lag,
	}
	if fill := c.Fill; role == RoleChannel {
		report.Fill = &command.Fill{
			Amount: command.Amount{Events: fill.Events, Bytes: fill.Bytes}, Oldest: fill.Oldest,
			Used: max(fraction(fill.Events, fill.Capacity), fraction(fill.Bytes, fill.ByteCapacity)),
		}
	}
	return report
}

// fraction is zero if there is no limit.
func fraction(used, limit int64) float64 {
	if limit <= 0 {
		return 0
	}
	return float64(used) / float64(limit)
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
