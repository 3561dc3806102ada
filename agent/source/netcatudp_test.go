package source

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

func TestADatagramIsReadWhole(t *testing.T) {
	r := start(t, "netcatudp", nil, nil)
	conn, long := r.dial("udp"), strings.Repeat("x", 8000)
	for _, datagram := range []string{"a\r\nb\nc", "d\n", "", long} {
		r.send(conn, datagram)
	}
	r.await(func() bool { return len(r.events()) == 6 })
	assert.Equal(t, []string{"a", "b", "c", "d", "", long}, r.bodies())
	assert.Empty(t, r.events()[0].Headers, "no header is asked for")
}

func TestTheSenderIsNamedUnderEitherSpelling(t *testing.T) {
	for _, key := range []string{"remoteAddress", "remoteAddressHeader"} {
		r := start(t, "netcatudp", props{key: "from"}, nil)
		conn := r.dial("udp")
		r.send(conn, "a")
		r.await(func() bool { return len(r.events()) == 1 })
		assert.Equal(t, event.Headers{{Key: "from", Value: "/" + conn.LocalAddr().String()}}, r.events()[0].Headers)
	}
}

func TestDatagramsWaitForSpaceAndTheRestAreCounted(t *testing.T) {
	full := newStall()
	r := start(t, "netcatudp", nil, full.put)
	conn := r.dial("udp")
	r.send(conn, "first")
	<-full.entered
	// Each of these counts as 648,000 bytes, so the last does not fit.
	const lines, datagrams = 8000, 26
	for range datagrams {
		r.send(conn, strings.Repeat("\n", lines))
	}
	r.await(func() bool { return r.figure("EventDropCount") == lines })
	close(full.release)
	r.stop()
	assert.Equal(t, []component.Loss{{Reason: lossQueueFull, Events: lines}}, r.losses())
	assert.Len(t, r.events(), 1+(datagrams-1)*lines)
	assert.Equal(t, []int{1, maxLineBatch}, r.batchSizes()[:2])
}

func TestStoppingStoresTheDatagramsThatHaveArrived(t *testing.T) {
	r, err := build(t, "netcatudp", nil)
	require.NoError(t, err)
	conn := r.run().dial("udp")
	for range 50 {
		r.send(conn, "a")
	}
	r.stop()
	assert.Len(t, r.events(), 50)
}
