package rpcclient_test

import (
	"bytes"
	"encoding/binary"
	"net"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/rpcclient"
)

// answering is a peer that reads a call, writes answer and hangs up.
func answering(r *rig, answer []byte) props {
	return rawServer(r.T, func(c net.Conn) {
		defer c.Close()
		_, _ = c.Read(make([]byte, 64<<10))
		_, _ = c.Write(answer)
	})
}

func TestTheWrongKindOfPortIsNamed(t *testing.T) {
	for answer, want := range map[string]string{
		"HTTP/1.1 400 Bad Request\r\n\r\n": "HTTP",
		"SSH-2.0-OpenSSH_9.2\r\n":          "SSH",
		"OK\n":                             "netcat",
		"\x15\x03\x03\x00\x02\x02\x50":     "ssl = true",
	} {
		onSockets(t, func(r *rig) {
			err := r.client(answering(r, []byte(answer))).Append(r.Context(), text("x"))
			require.ErrorContains(r, err, want)
			require.True(r, r.failure(err).Permanent())
		})
	}
}

func TestASourceThatExpectsDeflateIsNamed(t *testing.T) {
	r := &rig{T: t}
	emptyStream := []byte("x\x9c\x03\x00\x00\x00\x00\x01") // what Java's sends as it hangs up
	err := r.client(answering(r, emptyStream)).Append(t.Context(), text("x"))
	require.ErrorContains(t, err, "compression-type = deflate")
	require.True(t, r.failure(err).Permanent())
}

func TestAPeerThatHangsUpAtOnceSuggestsWhatToCompare(t *testing.T) {
	onSockets(t, func(r *rig) {
		err := r.client(answering(r, nil)).Append(r.Context(), text("x"))
		require.ErrorContains(r, err, "check that its source matches this client: transport")
		require.False(r, r.failure(err).Permanent(), "an agent that is starting or stopping does the same")
	})
}

func TestAMalformedResponseEndsTheConnectionCheaply(t *testing.T) {
	for name, answer := range map[string][]byte{
		"huge length":   {0x7f, 0xff, 0xff, 0xff, 0x7f, 0xff, 0xff, 0xff},
		"huge piece":    {0, 0, 0, 1, 0, 0, 0, 1, 0x7f, 0xff, 0xff, 0xff},
		"cut off":       {0, 0, 0, 1, 0, 0, 0, 1, 0, 0x0f, 0, 0, 1, 2},
		"empty":         make([]byte, 8),
		"not an answer": append([]byte{0, 0, 0, 40}, bytes.Repeat([]byte{0xff}, 40)...),
	} {
		t.Run(name, func(t *testing.T) {
			onSockets(t, func(r *rig) {
				client := r.client(answering(r, answer))
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				err := client.Append(r.Context(), text("x"))
				runtime.ReadMemStats(&after)

				require.Zero(r, r.failure(err).Delivered)
				require.NotErrorIs(r, err, rpcclient.ErrRejected)
				require.Less(r, after.TotalAlloc-before.TotalAlloc, uint64(4<<20))
			})
		})
	}
}

func TestEveryStatusButOKIsARejection(t *testing.T) {
	avro := func(status byte) []byte {
		return []byte{0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, status << 1}
	}
	thrift := func(status byte) []byte {
		message := append([]byte("\x82\x41\x01\x06append\x05\x00"), status<<1, 0)
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...)
	}
	for _, tc := range []struct {
		transport, status string
		answer            []byte
	}{
		{"avro", "FAILED", avro(1)},
		{"avro", "UNKNOWN", avro(2)},
		{"thrift", "FAILED", thrift(1)},
		{"thrift", "ERROR", thrift(2)},
		{"thrift", "UNKNOWN", thrift(3)},
	} {
		t.Run(tc.transport+" "+tc.status, func(t *testing.T) {
			r := &rig{T: t, transport: props{"transport": tc.transport}}
			rejecting := answering(r, tc.answer)
			err := r.client(rejecting).Append(t.Context(), text("x"))
			require.ErrorIs(t, err, rpcclient.ErrRejected)
			require.ErrorContains(t, err, tc.status)

			standby := r.server()
			r.send(r.client(merge(failover, props{"hosts": rejecting["hosts"] + " " + standby.Addr()})), "y")
			require.Equal(t, []string{"y"}, bodies(standby))
		})
	}
}
