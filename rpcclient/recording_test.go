package rpcclient_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/avro"
	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/recording"
	"example.com/millrace/internal/rpc/thriftcodec"
	"example.com/millrace/internal/rpc/wire/wiretest"
	"example.com/millrace/rpcclient"
)

func TestRecordedJavaResponsesAreUnderstood(t *testing.T) {
	for _, rec := range recording.All(t) {
		t.Run(rec.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, received := recordingClient(t, rec)
				for _, events := range rec.Calls {
					var err error
					if len(events) == 1 {
						err = client.Append(t.Context(), events[0])
					} else {
						err = client.AppendBatch(t.Context(), events)
					}
					if rec.Status == "OK" {
						require.NoError(t, err)
					} else {
						require.ErrorIs(t, err, rpcclient.ErrRejected)
						require.ErrorContains(t, err, rec.Status)
					}
					require.Equal(t, wiretest.Plains(events), wiretest.Plains(<-received))
				}
			})
		})
	}
}

// Our client numbers its calls from 1, as Java's does, so the responses are
// played exactly as they were recorded.
func recordingClient(t *testing.T, rec recording.Recording) (rpcclient.RpcClient, <-chan []event.Event) {
	t.Helper()
	props := rpcclient.Properties{"hosts": "127.0.0.1:41414"}
	switch {
	case rec.Deflate:
		props["compression-type"] = "deflate"
	case rec.Codec == thriftcodec.Compact:
		props["client.type"] = "thrift"
	case rec.Codec == thriftcodec.Binary:
		props["client.type"], props["protocol"] = "thrift", "binary"
	}
	received := make(chan []event.Event, len(rec.Server))
	client, err := rpcclient.New(props, rpcclient.WithDialer(func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			assert.NoError(t, recordingAgent(rec, far, received))
		}()
		return near, nil
	}))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client, received
}

// recordingAgent responds to each call with the next recorded turn.
func recordingAgent(rec recording.Recording, conn net.Conn, received chan<- []event.Event) (err error) {
	var in io.Reader = conn
	if rec.Deflate {
		if in, err = zlib.NewReader(conn); err != nil {
			return err
		}
	}
	frames, responder := wiretest.Frames(rec.Codec, in), rec.Codec.NewResponder()
	for _, turn := range rec.Server {
		frame, err := frames.Next()
		if err != nil {
			return err
		}
		if rec.Calls == nil { // not a recording: every call has a handshake
			responder = rec.Codec.NewResponder()
		}
		events, _, err := wiretest.ReadCall(responder, frame)
		if err != nil {
			return err
		}
		received <- events
		if _, err := conn.Write(turn); err != nil {
			return err
		}
	}
	return nil
}

func TestACallIsSentAgainAfterAHandshakeOfNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The server's text is "{}", its hash is all sevens, and it has no metadata.
		protocol := slices.Concat([]byte{2, 4, '{', '}', 2}, bytes.Repeat([]byte{7}, 16), []byte{0})
		none, client, ok := []byte{4}, []byte{2}, []byte{0, 0, 0}
		rec := recording.Recording{Codec: avro.Codec{}, Server: [][]byte{
			wiretest.NettyFrame(1, none, protocol),
			wiretest.NettyFrame(2, client, protocol, ok),
		}}
		c, received := recordingClient(t, rec)
		require.NoError(t, c.Append(t.Context(), event.NewText("again", nil)))
		for range 2 {
			require.Equal(t, "again", string((<-received)[0].Body))
		}
	})
}
