// Package audit represents an application's own code that sends to Flume. The
// example is its test, which needs no agent:
//
//	go test ./examples/audit
package audit

import (
	"context"
	"fmt"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

// A Trail records what users do.
type Trail struct {
	Client rpcclient.RpcClient
}

// Record returns nil once an agent holds the record.
func (t Trail) Record(ctx context.Context, user, action string) error {
	if err := t.Client.Append(ctx, event.NewText(action, map[string]string{"user": user})); err != nil {
		return fmt.Errorf("recording that %q did %q: %w", user, action, err)
	}
	return nil
}
