//go:build !race

package rpcserver_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/avro"
	"example.com/millrace/internal/rpc/thriftcodec"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/internal/rpc/wire/wiretest"
	"example.com/millrace/rpcserver"
)

func TestACallTakesAHandfulOfAllocations(t *testing.T) {
	r := serve(t, &rpcserver.Server{Handler: handlerFunc(func(call) error { return nil })})
	l, err := net.Listen("tcp", "127.0.0.1:0") // a pipe would allocate for its deadlines
	require.NoError(t, err)
	go func() { _ = r.Serve(l) }()

	for _, tc := range []struct {
		codec wire.Codec
		split bool
		most  float64 // the message, the events, the headers, and Thrift's name of the method
	}{{avro.Codec{}, false, 3}, {avro.Codec{}, true, 3}, {thriftcodec.Compact, false, 4}, {thriftcodec.Binary, false, 4}} {
		for _, batch := range []int{1, 100, 1000} {
			conn, err := net.Dial("tcp", l.Addr().String())
			require.NoError(t, err)
			p := newPeer(t, tc.codec, conn)
			p.call()
			p.frames.Spare = new(wire.Spare)
			frame := p.encode(wiretest.Standard(batch)...)
			if tc.split {
				frame = javaPieces(t, frame)
			}
			allocations := testing.AllocsPerRun(200, func() {
				if _, err = conn.Write(frame); err == nil {
					_, err = p.frames.Next()
					p.frames.Spare.Release()
				}
			})
			conn.Close()
			require.NoError(t, err)
			require.LessOrEqual(t, allocations, tc.most, "%s, %d events, split %t", tc.codec, batch, tc.split)
		}
	}
}
