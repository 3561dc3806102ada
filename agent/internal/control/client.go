package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"time"

	"example.com/millrace/internal/pace"
)

// An agent that has just locked its directory needs a moment to listen.
const (
	dialTimeout  = 3 * time.Second
	dialInterval = 100 * time.Millisecond
)

// Call gives the command to the agent that runs in stateDir, and passes on its updates
// until onUpdate fails. When ctx ends, it asks the agent to cancel and, unless the command
// is read-only, still waits for the result.
func (c Command[Args, Update, Result]) Call(ctx context.Context, stateDir string, args Args, onUpdate func(Update) error) (result Result, err error) {
	conn, err := dial(ctx, stateDir)
	if err != nil {
		return result, err
	}
	defer conn.Close()
	if err := json.NewEncoder(conn).Encode(request{Version: version, Command: c.Name, Args: encode(args)}); err != nil {
		return result, err
	}
	defer context.AfterFunc(ctx, func() {
		if c.ReadOnly {
			_ = conn.Close() // only to end the read below
		} else {
			fmt.Fprintln(conn, `"cancel"`)
		}
	})()

	for decoder := json.NewDecoder(conn); ; {
		var r struct {
			Update Update `json:"update"`
			response
		}
		err := decoder.Decode(&r)
		switch {
		case c.ReadOnly && ctx.Err() != nil:
			return result, context.Cause(ctx)
		case err != nil:
			return result, fmt.Errorf("the agent stopped before the command finished: %w", err)
		case r.Done:
			err := json.Unmarshal(r.Result, &result)
			if r.Error != "" {
				err = errors.New(r.Error)
			}
			return result, err
		}
		if onUpdate == nil {
			continue
		}
		if err := onUpdate(r.Update); err != nil {
			return result, err
		}
	}
}

func dial(ctx context.Context, stateDir string) (net.Conn, error) {
	for deadline := time.Now().Add(dialTimeout); ; {
		conn, err := Dial(ctx, filepath.Join(stateDir, socketName))
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, fs.ErrPermission):
			return nil, fmt.Errorf("only the agent's user may give it commands: %w", err)
		case time.Now().After(deadline) || ctx.Err() != nil:
			return nil, fmt.Errorf("the state directory is in use, but no agent responds on its control socket; "+
				"the agent may be stopping, or another millrace command may be using the directory: %w", err)
		}
		pace.Sleep(ctx, dialInterval)
	}
}
