package source

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

func TestAPanicLosesOnlyItsBatchAndTheSourceRunsAgain(t *testing.T) {
	for typeName, network := range map[string]string{
		"netcat": "tcp", "syslogtcp": "tcp", "multiport_syslogtcp": "tcp", "netcatudp": "udp", "syslogudp": "udp",
	} {
		t.Run(typeName, func(t *testing.T) {
			var puts atomic.Int64
			r := start(t, typeName, nil, func(context.Context, []event.Event) error {
				if puts.Add(1) == 1 {
					panic("in a put")
				}
				return nil
			})
			conn := r.dial(network)
			r.send(conn, "lost\n")
			assert.Equal(t, "in a put", <-r.panics)
			r.send(conn, "before the restart\n")
			r.stop()

			r.send(r.run().dial(network), "after it\n")
			r.await(func() bool { return len(r.events()) == 2 })
			assert.Equal(t, []component.Loss{{Reason: lossStopped, Events: 1}}, r.losses())
		})
	}
}

func TestDatagramsThatArriveAfterTheLastReadAreCounted(t *testing.T) {
	r, err := build(t, "netcatudp", nil)
	require.NoError(t, err)
	require.NoError(t, r.source.Open(t.Context()))
	r.addr = fmt.Sprint("127.0.0.1:", r.figure(PortGauge))
	conn := r.dial("udp")
	r.send(conn, "a")
	r.send(conn, "b")
	require.NoError(t, r.source.Close(t.Context()))
	assert.Equal(t, []component.Loss{{Reason: lossStopped, Events: 2}}, r.losses())
}

func TestSyslogCountsWhatAStopLeavesInASocket(t *testing.T) {
	full := newStall()
	r, err := build(t, "syslogtcp", nil)
	require.NoError(t, err)
	r.put = full.put
	require.NoError(t, r.source.Open(t.Context()))
	r.addr = fmt.Sprint("127.0.0.1:", r.figure(PortGauge))
	ctx, stop := context.WithCancelCause(t.Context())
	result := make(chan error)
	go func() { result <- r.source.Run(ctx, r) }()

	conn, unread := r.dial("tcp"), strings.Repeat(syslogGood+"b\n", 100)
	r.send(conn, syslogGood+"a\n")
	<-full.entered
	r.send(conn, unread)
	stop(&component.Stopping{Deadline: time.Now().Add(2 * time.Second)})
	require.NoError(t, <-result)
	require.NoError(t, r.source.Close(t.Context()))
	assert.Equal(t, []component.Loss{{Reason: lossStopped, Events: 1, Bytes: int64(len(unread))}}, r.losses())
}

func TestSyslogReportsAMessageThatIsShorterThanItsCount(t *testing.T) {
	r := start(t, "syslogtcp", nil, nil)
	conn := r.dial("tcp")
	r.send(conn, "99 "+syslogGood+"a")
	require.NoError(t, conn.(*net.TCPConn).CloseWrite())
	r.rest(conn)
	assert.Equal(t, []component.Loss{{Reason: lossTruncated}}, r.losses())
}
