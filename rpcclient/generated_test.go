package rpcclient_test

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire/wiretest"
	"example.com/millrace/rpcclient"
	"example.com/millrace/thriftgen"
)

// A generatedSource is the handler behind thriftgen's server code.
type generatedSource struct {
	status thriftgen.Status
	err    error
	events []event.Event
	dials  int
}

func (s *generatedSource) Append(ctx context.Context, e *thriftgen.ThriftFlumeEvent) (thriftgen.Status, error) {
	return s.AppendBatch(ctx, []*thriftgen.ThriftFlumeEvent{e})
}

func (s *generatedSource) AppendBatch(_ context.Context, events []*thriftgen.ThriftFlumeEvent) (thriftgen.Status, error) {
	for _, e := range events {
		s.events = append(s.events, event.New(e.Body, e.Headers))
	}
	return s.status, s.err
}

func (s *generatedSource) dialer(compact bool) rpcclient.DialFunc {
	return func(context.Context, string, string) (net.Conn, error) {
		s.dials++
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			protocol := wiretest.ThriftProtocol(compact, thrift.NewTFramedTransportConf(thrift.NewStreamTransportRW(far), nil))
			processor := thriftgen.NewThriftSourceProtocolProcessor(s)
			for open := true; open; {
				open, _ = processor.Process(context.Background(), protocol, protocol)
			}
		}()
		return near, nil
	}
}

func TestAGeneratedThriftServerUnderstandsUs(t *testing.T) {
	for _, protocol := range []string{"compact", "binary"} {
		t.Run(protocol, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var source generatedSource
				client, err := rpcclient.New(rpcclient.Properties{"hosts": "127.0.0.1:41414", "client.type": "thrift", "protocol": protocol},
					rpcclient.WithDialer(source.dialer(protocol == "compact")))
				require.NoError(t, err)
				defer func() { require.NoError(t, client.Close()) }()

				events := append(wiretest.Standard(250), event.Event{}, event.NewText("\x00\xff", map[string]string{"城市": ""}))
				require.NoError(t, client.Append(t.Context(), events[0]))
				require.NoError(t, client.AppendBatch(t.Context(), events[1:]))
				require.Equal(t, wiretest.Plains(events), wiretest.Plains(source.events))

				for _, source.status = range []thriftgen.Status{thriftgen.Status_FAILED, thriftgen.Status_ERROR, thriftgen.Status_UNKNOWN} {
					err = client.Append(t.Context(), events[0])
					require.ErrorIs(t, err, rpcclient.ErrRejected)
					require.ErrorContains(t, err, source.status.String())
				}
				source.err = errors.New("disk gone")
				err = client.Append(t.Context(), events[0])
				require.ErrorIs(t, err, rpcclient.ErrRejected)
				require.ErrorContains(t, err, "disk gone")
				require.Equal(t, 1, source.dials, "a rejection leaves the connection sound")
			})
		})
	}
}
