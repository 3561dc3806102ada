package rpcserver_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/thriftcodec"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/rpcserver"
)

func TestACallOverALimitIsRefusedByName(t *testing.T) {
	headers := func(n int) call { return call{{Headers: make(event.Headers, n)}} }
	body := func(n int) call { return call{{Body: make([]byte, n)}} }
	for name, tc := range map[string]struct {
		limits     rpcserver.Limits
		fits, over call
	}{
		"3 events in a call":           {rpcserver.Limits{CallEvents: 3}, make(call, 3), make(call, 4)},
		"4096 headers in an event":     {rpcserver.Limits{}, headers(4096), headers(4097)},
		"5000 bytes in a message":      {rpcserver.Limits{CallBytes: 5000}, body(4000), body(5000)},
		"6000 bytes in a message":      {rpcserver.Limits{TotalBytes: 6000}, body(5000), body(6000)},
		"5000 bytes in a decoded call": {rpcserver.Limits{CallBytes: 5000}, make(call, 50), make(call, 200)},
	} {
		t.Run(name, func(t *testing.T) {
			forEachCodec(t, func(t *testing.T, codec wire.Codec) {
				t.Helper()
				r := serve(t, &rpcserver.Server{Limits: tc.limits})
				p := r.connect(codec)
				require.Equal(t, "OK", p.call(tc.fits...).Status)
				p.send(tc.over...)
				require.Equal(t, "over the limit of "+name, p.answer().Error)
				require.Equal(t, wire.ErrNeverFits, p.notice.Refusal)
				require.True(t, p.notice.Closing)
				p.requireHangUp()
				r.requireOneLine(name)
				require.Len(t, r.stored(), len(tc.fits))
				require.EqualValues(t, 1, r.Stats().Refused)
			})
		})
	}
}

func TestTheDefaultsBoundACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := serve(t, &rpcserver.Server{})
		require.Contains(t, r.connect(thriftcodec.Compact).call(make(call, 1_000_001)...).Error, "1000000 events")
		r.requireOneLine("1000000 events")
		send(r.dial(), []byte{4, 0, 0, 1, 0x82})
		require.Contains(t, r.logged()[1], "67108864 bytes")
	})
}

func TestSizesCountInflatedBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := serve(t, &rpcserver.Server{Limits: rpcserver.Limits{CallBytes: 5000}})
		send(r.dial(), deflated(t, callOfSize(100_000)))
		r.requireOneLine("5000 bytes in a message")
	})
}

func TestAConnectionOverTheLimitIsRefusedUntilAnotherEnds(t *testing.T) {
	forEachCodec(t, func(t *testing.T, codec wire.Codec) {
		t.Helper()
		r := serve(t, &rpcserver.Server{Limits: rpcserver.Limits{Connections: 1}})
		first := r.dial()
		r.connect(codec).requireHangUp()
		first.Close()
		r.requireOneLine("over the limit of 1 connections")
		require.Equal(t, "OK", r.connect(codec).call(hello).Status)
	})
}

func TestACallHasAMinuteToArriveButIdlingIsFree(t *testing.T) {
	forEachCodec(t, func(t *testing.T, codec wire.Codec) {
		t.Helper()
		r := serve(t, &rpcserver.Server{})
		p := r.connect(codec)
		for range 2 {
			time.Sleep(time.Hour)
			require.Equal(t, "OK", p.call(hello).Status)
		}
		start := time.Now()
		for _, b := range p.encode(hello) {
			if _, err := p.out.Write([]byte{b}); err != nil {
				break
			}
			time.Sleep(7 * time.Second)
		}
		require.Equal(t, 63*time.Second, time.Since(start))
		r.requireOneLine("60000 ms for a call to arrive")
	})
}

func TestAnUnreadResponseHoldsNoMemoryAndEndsTheConnection(t *testing.T) {
	forEachCodec(t, func(t *testing.T, codec wire.Codec) {
		t.Helper()
		r := serve(t, &rpcserver.Server{Limits: rpcserver.Limits{CallTimeout: time.Second, CallEvents: 1}})
		r.connect(codec).send(hello)
		r.connect(codec).send(hello, hello)
		synctest.Wait()
		require.Zero(t, r.BudgetInUse())
		time.Sleep(time.Second)
		require.Regexp(t, "1000 ms for a response", r.logged())
		require.Zero(t, r.Stats().Connections)
	})
}
