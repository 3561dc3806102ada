package source

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
	"example.com/millrace/internal/testcert"
	"example.com/millrace/rpcclient"
	"example.com/millrace/rpcserver"
)

var hello = event.NewText("hello", map[string]string{"k": "v"})

func (r *rig) client(transport string, opts ...rpcclient.Option) rpcclient.RpcClient {
	opts = append(opts, rpcclient.WithLogger(slog.New(slog.DiscardHandler)))
	client, err := rpcclient.New(props{"client.type": transport, "hosts": "h", "hosts.h": r.addr}, opts...)
	require.NoError(r.tb, err)
	r.tb.Cleanup(func() { assert.NoError(r.tb, client.Close()) })
	return client
}

func eachTransport(t *testing.T, test func(t *testing.T, typeName, transport string)) {
	t.Helper()
	for typeName, transport := range map[string]string{"avro": "default", "org.apache.flume.source.ThriftSource": "thrift"} {
		t.Run(transport, func(t *testing.T) { test(t, typeName, transport) })
	}
}

func TestRPCCallsAreStoredAndCounted(t *testing.T) {
	eachTransport(t, func(t *testing.T, typeName, transport string) {
		t.Helper()
		r := start(t, typeName, nil, nil)
		client := r.client(transport)
		require.NoError(t, client.Append(t.Context(), hello))
		require.NoError(t, client.AppendBatch(t.Context(), []event.Event{hello, hello}))
		assert.Equal(t, []event.Event{hello, hello, hello}, r.events())
		for _, name := range []string{"AppendReceivedCount", "AppendAcceptedCount", "AppendBatchAcceptedCount", "OpenConnectionCount"} {
			assert.EqualValues(t, 1, r.figure(name), name)
		}
		r.stop()
		assert.Zero(t, r.figure("OpenConnectionCount"))
	})
}

func TestAFullChannelFailsACallButNotAProbe(t *testing.T) {
	eachTransport(t, func(t *testing.T, typeName, transport string) {
		t.Helper()
		r := start(t, typeName, nil, failWith(fmt.Errorf("c1: %w", component.ErrFull)))
		client := r.client(transport)
		assert.ErrorIs(t, client.Append(t.Context(), hello), rpcclient.ErrBusy)
		assert.Zero(t, r.figure("AppendAcceptedCount"))
		assert.NoError(t, client.(rpcclient.Prober).Probe(t.Context()))
	})
}

func TestAPanicFailsItsCallAndIsReported(t *testing.T) {
	r := start(t, "avro", nil, func(context.Context, []event.Event) error { panic("boom") })
	assert.ErrorIs(t, r.client("default").Append(t.Context(), hello), rpcclient.ErrRejected)
	assert.Equal(t, "boom", <-r.panics)
}

func TestACallOverTheLimitIsRefused(t *testing.T) {
	r := start(t, "avro", props{"max-request-size": "1KiB"}, nil)
	assert.Error(t, r.client("default").Append(t.Context(), event.NewText(strings.Repeat("x", 2000), nil)))
	assert.Empty(t, r.events())
}

func TestStoppingAnswersTheCallInFlight(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]error{"space comes": nil, "no space comes": rpcclient.ErrRejected} {
		t.Run(name, func(t *testing.T) {
			full := newStall()
			r := start(t, "avro", nil, full.put)
			client, result := r.client("default"), make(chan error)
			go func() { result <- client.Append(t.Context(), hello) }()
			<-full.entered
			r.cancel()
			if want == nil {
				close(full.release)
			}
			assert.ErrorIs(t, <-result, want)
		})
	}
}

func TestATruststoreDemandsClientCertificates(t *testing.T) {
	ca, keystore, truststore := stores(t)
	r := start(t, "thrift", props{
		"ssl": "true", "keystore": keystore, "keystore-password": testcert.Password, "keystore-type": "JKS",
		"truststore": truststore, "exclude-protocols": "SSLv3",
	}, nil)
	assert.Error(t, r.client("thrift").Append(t.Context(), hello))
	assert.Error(t, r.client("thrift", rpcclient.WithTLSConfig(ca.ClientConfig())).Append(t.Context(), hello))
	assert.NoError(t, r.client("thrift", rpcclient.WithTLSConfig(ca.ClientConfig(ca.Client("app")))).Append(t.Context(), hello))
	assert.Len(t, r.events(), 1)
}

func TestOnlyAllowedSendersMaySend(t *testing.T) {
	ca, keystore, truststore := stores(t)
	r := start(t, "avro", props{
		"ssl": "true", "keystore": keystore, "keystore-password": testcert.Password, "keystore-type": "JKS",
		"truststore": truststore, "allowed-senders": " billing , web-* ,",
	}, nil)
	for name, want := range map[string]error{"billing": nil, "web-1": nil, "billing2": rpcclient.ErrForbidden, "": rpcclient.ErrForbidden} {
		client := r.client("default", rpcclient.WithTLSConfig(ca.ClientConfig(ca.Client(name))))
		assert.ErrorIs(t, client.Append(t.Context(), hello), want, name)
	}
	assert.Len(t, r.events(), 2)
	assert.EqualValues(t, 2, r.source.(*avroSource).refused.Load())

	principals := &rpcSource{allowed: allowedSenders{"flume/*@EXAMPLE.COM"}}
	principals.refused = new(atomic.Int64)
	assert.NoError(t, principals.authorize(t.Context(), rpcserver.Peer{Identity: "flume/a@EXAMPLE.COM"}))
	assert.Error(t, principals.authorize(t.Context(), rpcserver.Peer{Identity: "flume/a@EXAMPLE.COM.evil"}))
	assert.Error(t, principals.authorize(t.Context(), rpcserver.Peer{}))
}

func TestAllowedSendersThatCannotBeCheckedAreAnError(t *testing.T) {
	for _, value := range []string{"without-tls", "[", ","} {
		_, err := build(t, "avro", props{"allowed-senders": value})
		assert.ErrorContains(t, err, "allowed-senders", value)
	}
}

func TestAnOldConnectionIsClosedAndItsSenderCarriesOn(t *testing.T) {
	r := start(t, "thrift", props{"max-connection-age": "300ms"}, nil)
	client := r.client("thrift")
	require.NoError(t, client.Append(t.Context(), hello))
	require.Eventually(t, func() bool { return r.figure("OpenConnectionCount") == 0 }, patience, 10*time.Millisecond)
	require.NoError(t, client.Append(t.Context(), hello))
	assert.Len(t, r.events(), 2)
}
