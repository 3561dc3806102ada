//go:build interop

package interop_test

import (
	"bytes"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

// ourClient returns a client of a flow of the agent.
func (p *peer) ourClient(t *testing.T, l flume.Link, flow string, extra rpcclient.Properties) rpcclient.RpcClient {
	t.Helper()
	keys := p.suitJavaSource(l, l.ClientKeys(p.stores, p.conf.Addr(flow)))
	maps.Copy(keys, extra)
	return newClient(t, keys)
}

// suitJavaSource adds what a client or sink of ours needs for this version's source, and returns keys.
func (p *peer) suitJavaSource(l flume.Link, keys map[string]string) map[string]string {
	if l.TLS && l.Deflate && p.release.Version != flume.Latest { // the default must suit the latest
		keys["compression-order"] = compressionOrders[p.release.Version]
	}
	return keys
}

func newClient(t *testing.T, keys rpcclient.Properties) rpcclient.RpcClient {
	t.Helper()
	client, err := rpcclient.New(keys)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

func (p *peer) drain(t *testing.T, flow string) []event.Event {
	t.Helper()
	events, err := p.agent.Drain(t.Context(), flow)
	require.NoError(t, err)
	return events
}

func (p *peer) agentStoresOurEvents(t *testing.T) {
	for flow, l := range links {
		t.Run(flow, func(t *testing.T) {
			sent := sendAwkwardEvents(t, p.ourClient(t, l, flow, nil))
			requireEvents(t, sent, p.drain(t, flow))
		})
	}
}

func (p *peer) agentStoresMergedAppends(t *testing.T) {
	for flow, l := range links {
		t.Run(flow, func(t *testing.T) {
			client, sent := p.ourClient(t, l, flow, nil), numbered(1280)
			var callers sync.WaitGroup
			for share := range slices.Chunk(sent, 20) {
				callers.Go(func() {
					for _, e := range share {
						assert.NoError(t, client.Append(t.Context(), e))
					}
				})
			}
			callers.Wait()

			stored := p.drain(t, flow)
			slices.SortFunc(stored, func(a, b event.Event) int { return bytes.Compare(a.Body, b.Body) })
			requireEvents(t, sent, stored)
		})
	}
}

func (p *peer) agentAnswersProbe(t *testing.T) {
	for flow, l := range links {
		t.Run(flow, func(t *testing.T) {
			client, sent := p.ourClient(t, l, flow, nil), numbered(1)
			require.NoError(t, probe(t, client), "as a connection's first call")
			require.NoError(t, client.Append(t.Context(), sent[0]))
			require.NoError(t, probe(t, client), "as a later call")
			requireEvents(t, sent, p.drain(t, flow))
		})
	}
}

func probe(t *testing.T, client rpcclient.RpcClient) error {
	t.Helper()
	require.Implements(t, (*rpcclient.Prober)(nil), client)
	return client.(rpcclient.Prober).Probe(t.Context())
}

func (p *peer) fullChannelRejects(t *testing.T) {
	for name, l := range links {
		t.Run(name, func(t *testing.T) {
			flow, sent := name+small, numbered(smallCapacity+5)
			client := p.ourClient(t, l, flow, rpcclient.Properties{"batch-size": "5"})

			err := client.AppendBatch(t.Context(), sent)
			require.ErrorIs(t, err, rpcclient.ErrRejected)
			var delivery *rpcclient.DeliveryError
			require.ErrorAs(t, err, &delivery)
			require.Equal(t, smallCapacity, delivery.Delivered)
			require.ErrorIs(t, client.Append(t.Context(), sent[smallCapacity]), rpcclient.ErrRejected)
			require.NoError(t, probe(t, client), "a full agent has room for an empty batch")
			requireEvents(t, sent[:smallCapacity], p.drain(t, flow))

			require.NoError(t, client.AppendBatch(t.Context(), sent[smallCapacity:]))
			requireEvents(t, sent[smallCapacity:], p.drain(t, flow))
		})
	}
}

func (p *peer) clientOutlivesRestart(t *testing.T) {
	sent := numbered(3)
	// One client of each link calls during the outage. The other first meets its dead connection after it.
	busy, idle := map[string]rpcclient.RpcClient{}, map[string]rpcclient.RpcClient{}
	for flow, l := range links {
		busy[flow], idle[flow] = p.ourClient(t, l, flow, nil), p.ourClient(t, l, flow, nil)
		require.NoError(t, busy[flow].Append(t.Context(), sent[0]), flow)
		require.NoError(t, idle[flow].Append(t.Context(), sent[0]), flow)
	}

	p.agent.Close()
	for flow, client := range busy {
		var delivery *rpcclient.DeliveryError
		require.ErrorAs(t, client.Append(t.Context(), sent[0]), &delivery, flow)
		require.Zero(t, delivery.Delivered, flow)
	}

	p.startAgent(t)
	for flow := range links {
		t.Run(flow, func(t *testing.T) {
			require.NoError(t, busy[flow].Append(t.Context(), sent[1]))
			require.NoError(t, idle[flow].Append(t.Context(), sent[2]))
			requireEvents(t, sent[1:], p.drain(t, flow))
		})
	}
}

func (p *peer) wrongPortNamesMismatch(t *testing.T) {
	const (
		transport   = `(?i)transport|client\.type`
		protocol    = `(?i)protocol`
		compression = `(?i)compression-type`
		encryption  = `(?i)\bssl\b`
		order       = `compression-order`
	)
	otherOrder := map[string]string{"encrypt-first": "compress-first", "compress-first": "encrypt-first"}
	for _, tc := range []struct {
		client, source, wantKey string
	}{
		{"thrift", "avro", transport},
		{"thrift-binary", "avro", transport},
		{"avro", "thrift", transport},
		{"avro", "thrift-binary", transport},
		{"avro-tls", "thrift-tls", transport},
		{"thrift-tls", "avro-tls", transport},
		{"thrift", "thrift-binary", protocol},
		{"thrift-binary", "thrift", protocol},
		{"avro", "avro-deflate", compression},
		{"avro-deflate", "avro", compression},
		{"avro-tls", "avro-tls-deflate", compression},
		{"avro-tls-deflate", "avro-tls", compression},
		{"avro", "avro-tls", encryption},
		{"avro-tls", "avro", encryption},
		{"thrift", "thrift-tls", encryption},
		{"thrift-tls", "thrift", encryption},
		{"avro-deflate", "avro-tls-deflate", encryption},
		{"avro-tls-deflate", "avro-deflate", encryption},
		{"avro-tls-deflate", "avro-tls-deflate", order},
	} {
		t.Run(tc.client+"_at_"+tc.source, func(t *testing.T) {
			// Some mismatches leave Java waiting for more bytes.
			keys := rpcclient.Properties{"connect-timeout": "2s", "request-timeout": "2s"}
			if tc.wantKey == order {
				keys[order] = otherOrder[compressionOrders[p.release.Version]]
			}
			err := p.ourClient(t, links[tc.client], tc.source, keys).Append(t.Context(), numbered(1)[0])
			require.Error(t, err)
			t.Log(err)
			assert.Regexp(t, tc.wantKey, err.Error())
			assert.Empty(t, p.drain(t, tc.source))
		})
	}
}
