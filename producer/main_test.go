package producer_test

import (
	"context"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

// newAgent returns an agent and its client, connected in memory for synctest.
func newAgent(t *testing.T, opts ...testserver.Option) (*testserver.Server, rpcclient.RpcClient) {
	t.Helper()
	network := new(testserver.Network)
	agent := testserver.New(t, append(opts, testserver.WithNetwork(network))...)
	client, err := rpcclient.New(agent.Properties(), rpcclient.WithDialer(network.Dial))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return agent, client
}

// start returns a producer that is closed, without a flush, when the test ends.
func start(t *testing.T, client rpcclient.RpcClient, config producer.Config) *producer.Producer {
	t.Helper()
	p := producer.New(client, config)
	t.Cleanup(func() { _ = p.Close(t.Context()) })
	return p
}

// A clientFunc is a program's own client, with batches of ten.
type clientFunc func(context.Context, []event.Event) error

func (f clientFunc) AppendBatch(ctx context.Context, events []event.Event) error {
	return f(ctx, events)
}

func (f clientFunc) Append(ctx context.Context, e event.Event) error {
	return f(ctx, []event.Event{e})
}
func (clientFunc) BatchSize() int { return 10 }
func (clientFunc) IsActive() bool { return true }
func (clientFunc) Close() error   { return nil }

func within(t *testing.T, d time.Duration) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// numbered returns events whose bodies are the numbers from up to before to.
func numbered(from, to int) []event.Event {
	var events []event.Event
	for i := from; i < to; i++ {
		events = append(events, event.NewText(strconv.Itoa(i), nil))
	}
	return events
}

func bodies(events []event.Event) []string {
	var texts []string
	for _, e := range events {
		texts = append(texts, string(e.Body))
	}
	return texts
}

func send(t *testing.T, p *producer.Producer, events ...event.Event) {
	t.Helper()
	for _, e := range events {
		require.NoError(t, p.Send(t.Context(), e))
	}
}

// sendLater sends e from another goroutine, and returns where the result comes.
func sendLater(ctx context.Context, p *producer.Producer, e event.Event) <-chan error {
	result := make(chan error, 1)
	go func() { result <- p.Send(ctx, e) }()
	return result
}

func unsent(t *testing.T, err error) []event.Event {
	t.Helper()
	var unsent *producer.UnsentError
	require.ErrorAs(t, err, &unsent)
	return unsent.Events
}
