package rpcserver_test

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/rpc/recording"
	"example.com/millrace/internal/rpc/wire/wiretest"
	"example.com/millrace/rpcserver"
	"example.com/millrace/thriftgen"
)

func TestRecordedJavaClientsAreUnderstood(t *testing.T) {
	for _, rec := range recording.All(t) {
		stream := slices.Concat(rec.Client...)
		for _, size := range []int{len(stream), 1} {
			t.Run(fmt.Sprintf("%s in writes of %d", rec.Name, size), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { replay(t, rec, slices.Collect(slices.Chunk(stream, size))) })
			})
		}
	}
}

func replay(t *testing.T, rec recording.Recording, writes [][]byte) {
	t.Helper()
	var store rig
	r := serve(t, &rpcserver.Server{Handler: handlerFunc(func(c call) error {
		_ = store.HandleEvents(t.Context(), c)
		if rec.Status != "OK" {
			return rpcserver.ErrBusy
		}
		return nil
	})})
	conn := r.dial()
	go func() {
		for _, data := range writes {
			_, _ = conn.Write(data)
		}
	}()
	var answers bytes.Buffer
	go func() { _, _ = io.Copy(&answers, conn) }()
	require.Empty(t, r.logged())
	require.Equal(t, wiretest.Plains(slices.Concat(rec.Calls...)), store.stored())

	var in io.Reader = &answers
	if rec.Deflate {
		var err error
		in, err = zlib.NewReader(in)
		require.NoError(t, err)
	}
	p := &peer{t: t, codec: rec.Codec, frames: wiretest.Frames(rec.Codec, in), caller: rec.Codec.NewCaller()}
	for range rec.Calls {
		answer := p.answer()
		require.Equal(t, rec.Status, answer.Status)
		require.Empty(t, answer.Protocol, "Java's hashes need no text")
	}
	require.False(t, p.frames.Begun())
}

func TestTheGeneratedThriftClientIsServed(t *testing.T) {
	for _, compact := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			r := serve(t, &rpcserver.Server{Limits: rpcserver.Limits{CallEvents: 2}})
			protocol := wiretest.ThriftProtocol(compact, thrift.NewTFramedTransportConf(thrift.NewStreamTransportRW(r.dial()), nil))
			calls := thrift.NewTStandardClient(protocol, protocol)
			client := thriftgen.NewThriftSourceProtocolClient(calls)
			e := &thriftgen.ThriftFlumeEvent{Headers: hello.Headers.Map(), Body: hello.Body}

			status, err := client.Append(t.Context(), e)
			require.NoError(t, err)
			require.Equal(t, thriftgen.Status_OK, status)

			_, err = calls.Call(t.Context(), "other", &thriftgen.ThriftSourceProtocolAppendArgs{Event: e}, &thriftgen.ThriftSourceProtocolAppendResult{})
			var exception thrift.TApplicationException
			require.ErrorAs(t, err, &exception)
			require.EqualValues(t, thrift.UNKNOWN_METHOD, exception.TypeId())

			status, err = client.AppendBatch(t.Context(), []*thriftgen.ThriftFlumeEvent{{}, e})
			require.NoError(t, err)
			require.Equal(t, thriftgen.Status_OK, status)

			_, err = client.AppendBatch(t.Context(), []*thriftgen.ThriftFlumeEvent{e, e, e})
			require.ErrorContains(t, err, "over the limit of 2 events")
			require.Equal(t, wiretest.Plains(call{hello, {}, hello}), r.stored())
		})
	}
}
