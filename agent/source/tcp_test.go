package source

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/fdbudget"
	"example.com/millrace/agent/internal/thishost"
)

func TestTheFilterClosesDeniedConnections(t *testing.T) {
	deny := props{"ipFilter": "true", "ipFilterRules": "allow:ip:10.*,deny:name:localhost"}
	r := start(t, "avro", deny, nil)
	assert.Error(t, r.client("default").Append(t.Context(), hello))
	assert.Empty(t, r.events())
	assert.Positive(t, r.figure("ConnectionRefusedCount"))

	r = start(t, "netcat", deny, nil)
	answer, _ := io.ReadAll(r.dial("tcp"))
	assert.Empty(t, answer)
	assert.EqualValues(t, 1, r.figure("ConnectionRefusedCount"))

	r = start(t, "avro", props{"ipFilter": "true", "ipFilterRules": "allow:ip:127.*,deny:ip:*"}, nil)
	assert.NoError(t, r.client("default").Append(t.Context(), hello))
}

// hangsOnce never answers its first question.
type hangsOnce struct{ asked atomic.Int64 }

func (h *hangsOnce) LookupAddr(ctx context.Context, _ string) ([]string, error) {
	if h.asked.Add(1) == 1 {
		<-ctx.Done()
		h.asked.Store(-100)
	}
	return []string{"app.example."}, ctx.Err()
}

func (*hangsOnce) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}

func TestASlowLookupHoldsUpNoOtherSender(t *testing.T) {
	r, err := build(t, "avro", props{"ipFilter": "true", "ipFilterRules": "allow:name:*.example,deny:ip:*"})
	require.NoError(t, err)
	resolver := new(hangsOnce)
	r.source.(*avroSource).resolver = resolver
	r.run().dial("tcp")
	r.await(func() bool { return resolver.asked.Load() == 1 })
	require.NoError(t, r.client("default").Append(t.Context(), hello))
	assert.EqualValues(t, 2, resolver.asked.Load(), "the first lookup is still waiting")
}

type panickingResolver struct{ thishost.Resolver }

func (panickingResolver) LookupAddr(context.Context, string) ([]string, error) { panic("in a lookup") }

func TestAPanicInTheFilterIsReportedAndAdmitsNobody(t *testing.T) {
	r, err := build(t, "http", props{"ipFilter": "true", "ipFilterRules": "deny:name:*.example"})
	require.NoError(t, err)
	r.source.(*httpSource).resolver = panickingResolver{}
	assert.Empty(t, r.rest(r.run().dial("tcp")))
	assert.Equal(t, "in a lookup", <-r.panics)
}

func TestConnectionsAreBounded(t *testing.T) {
	for _, typeName := range []string{"avro", "netcat", "http"} {
		t.Run(typeName, func(t *testing.T) {
			r := start(t, typeName, props{"max-connections": "1"}, nil)
			first := r.dial("tcp")
			_, err := r.dial("tcp").Read(make([]byte, 1))
			assert.ErrorIs(t, err, io.EOF)
			assert.Equal(t, []string{conditionConnectionLimit}, r.conditions())
			assert.Equal(t, typeName == "netcat", len(r.losses()) > 0, "the others' senders try again")

			first.Close()
			r.await(func() bool { return r.figure("OpenConnectionCount") == 0 })
			r.dial("tcp")
			r.await(func() bool { return r.figure("OpenConnectionCount") == 1 })
			assert.EqualValues(t, 1, r.figure("ConnectionRefusedCount"))
			r.await(func() bool { return len(r.conditions()) == 0 })
		})
	}
}

func TestAConnectionWaitsForADescriptor(t *testing.T) {
	r, err := build(t, "syslogtcp", nil)
	require.NoError(t, err)
	r.source.(*syslogTCP).budgets = []*fdbudget.Budget{fdbudget.New(1)}
	first := r.run().dial("tcp")
	r.send(r.dial("tcp"), syslogGood+"second\n")
	r.await(func() bool { return len(r.conditions()) > 0 })
	assert.Equal(t, []string{conditionNoDescriptors}, r.conditions())
	assert.Empty(t, r.events())

	first.Close()
	r.await(func() bool { return len(r.events()) == 1 })
	assert.Empty(t, r.conditions())
}

func TestAStopReadsConnectionsThatWereNotYetAccepted(t *testing.T) {
	r, err := build(t, "syslogtcp", nil)
	require.NoError(t, err)
	r.source.(*syslogTCP).budgets = []*fdbudget.Budget{fdbudget.New(1)}
	r.run()
	for range 5 {
		r.send(r.dial("tcp"), syslogGood+"a\n")
	}
	r.stop()
	assert.Len(t, r.events(), 5)
}

func TestABusyPortFailsOpen(t *testing.T) {
	_, port, err := net.SplitHostPort(start(t, "avro", nil, nil).addr)
	require.NoError(t, err)
	r, err := build(t, "http", props{"port": port})
	require.NoError(t, err)
	assert.ErrorContains(t, r.source.Open(t.Context()), port)
}

func TestALostListenerFailsRun(t *testing.T) {
	for _, typeName := range []string{"avro", "netcat", "netcatudp", "http"} {
		r, err := build(t, typeName, nil)
		require.NoError(t, err)
		require.NoError(t, r.source.Open(t.Context()))
		require.NoError(t, r.source.Close(context.Background()))
		assert.ErrorIs(t, r.source.Run(t.Context(), r), net.ErrClosed, typeName)
	}
}
