package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

// Call gives a command to the agent that is running in stateDir, and passes on its
// updates. When ctx ends, it asks the agent to cancel, and still waits for the result.
func Call[Update, Result any](ctx context.Context, network Network, stateDir, command string, args any, onUpdate func(Update)) (result Result, err error) {
	conn, err := dial(ctx, network, filepath.Join(stateDir, socketName))
	if err != nil {
		return result, fmt.Errorf("the state directory is in use, but no agent responds on its control socket; another replay may be running: %w", err)
	}
	defer conn.Close()
	if err := json.NewEncoder(conn).Encode(request{Version: version, Command: command, Args: encode(args)}); err != nil {
		return result, err
	}
	defer context.AfterFunc(ctx, func() { fmt.Fprintln(conn, `"cancel"`) })()

	for decoder := json.NewDecoder(conn); ; {
		var r response
		if err := decoder.Decode(&r); err != nil {
			return result, fmt.Errorf("the agent stopped before the command finished: %w", err)
		}
		if !r.Done {
			var update Update
			if json.Unmarshal(r.Update, &update) == nil {
				onUpdate(update)
			}
			continue
		}
		err := json.Unmarshal(r.Result, &result)
		if r.Error != "" {
			err = errors.New(r.Error)
		}
		return result, err
	}
}

func dial(ctx context.Context, network Network, path string) (net.Conn, error) {
	for deadline := time.Now().Add(dialTimeout); ; {
		conn, err := network.Dial(ctx, path)
		if err == nil || time.Now().After(deadline) || !pace.Sleep(ctx, dialInterval) {
			return conn, err
		}
	}
}
