package rpcserver_test

import (
	"io"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/require"

	"example.com/millrace/avro"
	"example.com/millrace/internal/rpc/recording"
	"example.com/millrace/internal/rpc/thriftcodec"
	"example.com/millrace/internal/rpc/wire/wiretest"
	"example.com/millrace/rpcserver"
	"example.com/millrace/thriftgen"
)

// strangers maps what a stray peer sends to what the log says of it.
var strangers = map[string]string{
	"GET /health HTTP/1.1\r\nHost: a\r\n\r\n": "HTTP, syslog or netcat",
	"hello\nworld\n":                   `hello\\nworld\\n\", which is neither Avro nor Thrift`,
	"hi\n":                             "ended in the middle of a call",
	"xylophone\n":                      "not in deflate format",
	"\x16\x03\x01\x02\x00":             "this server has no certificate",
	"\x00\x00\x00\x00\x00\x00\x00\x00": "Avro call: malformed",
	"\x00\x00\x00\x01\x00\xff\xff\xff": "ended in the middle of a call",
	"\x00\x00\x00\x01\x00\x00\x00\x01\xff\xff\xff\xff":                    "over the limit",
	"\x00\x00\x00\x01\x00\x00\x00\x01\x03\x00\x00\x00abc":                 "ended in the middle of a call",
	"\x7f\xff\xff\xff\x82":                                                "over the limit",
	"\x03\x00\x00\x00\x80\x01":                                            "ended in the middle of a call",
	"\x00\x00\x00\x15\x82\x21\x01\x0bappendBatch\x19\xfc\xff\xff\x3f\x00": "1048575 items cannot fit",
}

func TestAnotherProtocolCostsOneLogLineAndAffectsNoOtherConnection(t *testing.T) {
	for input, want := range strangers {
		t.Run(want, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := serve(t, &rpcserver.Server{})
				good := r.connect(avro.Codec{})
				require.Equal(t, "OK", good.call(hello).Status)
				wiretest.RequireBounded(t, nil, func() {
					conn := r.dial()
					send(conn, []byte(input))
					synctest.Wait()
					conn.Close()
					r.requireOneLine(want)
				})
				require.Equal(t, "OK", good.call(hello).Status)
				require.Equal(t, rpcserver.Stats{Connections: 1, Calls: 2, Events: 2, Refused: 1}, r.Stats())
			})
		})
	}
}

func TestAPortScanLeavesNoTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := serve(t, &rpcserver.Server{})
		for range 100 {
			r.dial().Close()
		}
		require.Empty(t, r.logged())
		require.Zero(t, r.Stats())
	})
}

func TestAnOldThriftClientNeedsNoVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := serve(t, &rpcserver.Server{})
		conn := r.dial()
		defer conn.Close()
		conf := &thrift.TConfiguration{TBinaryStrictWrite: new(bool)}
		protocol := thrift.NewTBinaryProtocolConf(thrift.NewTFramedTransportConf(thrift.NewStreamTransportRW(conn), conf), conf)
		client := thriftgen.NewThriftSourceProtocolClient(thrift.NewTStandardClient(protocol, protocol))
		status, err := client.Append(t.Context(), &thriftgen.ThriftFlumeEvent{Body: []byte("old")})
		require.NoError(t, err)
		require.Equal(t, thriftgen.Status_OK, status)
		require.Len(t, r.stored(), 1)
	})
}

func TestDeflateIsAcceptedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := serve(t, &rpcserver.Server{})
		send(r.dial(), deflated(t, deflated(t, callOfSize(10))))
		r.requireOneLine("closed a connection")
		require.Empty(t, r.stored())
	})
}

func FuzzDetect(f *testing.F) {
	for input := range strangers {
		f.Add([]byte(input))
	}
	for _, rec := range recording.All(f) {
		f.Add(slices.Concat(rec.Client[:min(2, len(rec.Client))]...))
	}
	f.Add(deflated(f, callOfSize(100)))
	f.Fuzz(func(t *testing.T, input []byte) {
		synctest.Test(t, func(t *testing.T) {
			r := serve(t, &rpcserver.Server{Limits: rpcserver.Limits{TotalBytes: 1 << 20}})
			conn := r.dial()
			go func() { _, _ = io.Copy(io.Discard, conn) }()
			send(conn, input)
			synctest.Wait()
			conn.Close()
			require.LessOrEqual(t, len(r.logged()), 1)
			require.Zero(t, r.Stats().Connections)
			require.Equal(t, "OK", r.connect(thriftcodec.Compact).call(hello).Status)
		})
	})
}
