package linesend_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/cli/internal/linesend"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

// A keyedClient routes by key. It stores the line "late" at its second attempt, "never"
// at none, and the others at once.
type keyedClient struct {
	rpcclient.RpcClient
	calls int
}

func (c *keyedClient) AppendBatch(_ context.Context, events []event.Event) error {
	c.calls++
	failure := &rpcclient.DeliveryError{Outcomes: make([]rpcclient.Outcome, len(events)), Err: rpcclient.ErrRejected}
	for i, e := range events {
		if line := string(e.Body); line == "never" || line == "late" && c.calls == 1 {
			continue
		}
		failure.Outcomes[i] = rpcclient.Stored
		if failure.Delivered == i {
			failure.Delivered++
		}
		failure.InDoubt = i + 1 - failure.Delivered
	}
	return failure
}

func TestProgressCountsFromTheFirstLineWithRoutingByKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		r.Client = &keyedClient{RpcClient: r.Client}
		r.start(strings.NewReader("a\nlate\nb\nnever\nlate\nc\nnever\n"))
		require.ErrorIs(t, r.wait(), rpcclient.ErrRejected)
		require.Equal(t, linesend.Progress{Stored: 3, InDoubt: 3}, r.progress)
	})
}
