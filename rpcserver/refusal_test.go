package rpcserver_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/rpcserver"
)

// The peers of these tests also read each response with the libraries' own decoders, as a
// sender that knows nothing of notices does.

func TestARefusalHasItsKindAndOnlyTheReasonThatWasAskedFor(t *testing.T) {
	secret := errors.New("password=hunter2")
	forEachCodec(t, func(t *testing.T, codec wire.Codec) {
		t.Helper()
		var outcome error
		p := serve(t, &rpcserver.Server{Handler: handlerFunc(func(call) error { return outcome })}).connect(codec)
		require.Equal(t, "OK", p.call(hello).Status)
		for _, tc := range []struct {
			err  error
			want wire.Notice
		}{
			{secret, wire.Notice{}},
			{fmt.Errorf("%w: %w", rpcserver.ErrBusy, secret), wire.Notice{Refusal: wire.ErrBusy}},
			{rpcserver.WithReason(secret, "disk"), wire.Notice{Reason: "disk"}},
			{rpcserver.WithReason(rpcserver.ErrForbidden, "no\xff"), wire.Notice{Refusal: wire.ErrForbidden, Reason: "no?"}},
			{rpcserver.WithReason(secret, strings.Repeat("x", 1<<20)), wire.Notice{Reason: strings.Repeat("x", 1<<10)}},
			{&wire.RejectedError{Notice: wire.Notice{Refusal: wire.ErrForbidden, Reason: "from the next hop"}}, wire.Notice{}},
			{rpcserver.ErrNeverFits, wire.Notice{Refusal: wire.ErrNeverFits, Limit: wire.CallSize{Events: 100, Bytes: 8 << 20}}},
		} {
			outcome = tc.err
			require.Equal(t, "FAILED", p.call(hello).Status)
			require.Equal(t, tc.want, p.notice)
		}
	})
}

func TestTheLimitIsStatedOnceAndLeavesSpace(t *testing.T) {
	forEachCodec(t, func(t *testing.T, codec wire.Codec) {
		t.Helper()
		p := serve(t, &rpcserver.Server{Limits: rpcserver.Limits{BatchEvents: 500, CallBytes: 1 << 20}}).connect(codec)
		require.Equal(t, "OK", p.call(hello).Status)
		require.Equal(t, wire.CallSize{Events: 500, Bytes: 256 << 10}, p.notice.Limit)
		require.Equal(t, "OK", p.call(make(call, 501)...).Status)
		require.Zero(t, p.notice)
	})
}

func TestBatchesGrowOnlyIfTheServerAsks(t *testing.T) {
	forEachCodec(t, func(t *testing.T, codec wire.Codec) {
		t.Helper()
		for limits, want := range map[rpcserver.Limits]wire.CallSize{
			{}:                    {Events: 100, Bytes: 8 << 20},
			{BatchEvents: 5000}:   {Events: 5000, Bytes: 8 << 20},
			{BatchBytes: 1 << 20}: {Events: 10_000, Bytes: 1 << 20},
		} {
			p := serve(t, &rpcserver.Server{Limits: limits}).connect(codec)
			require.Equal(t, "OK", p.call(hello).Status)
			require.Equal(t, want, p.notice.Limit)
		}
	})
}

func TestAuthorizeIsAskedOnceForEachConnection(t *testing.T) {
	forEachCodec(t, func(t *testing.T, codec wire.Codec) {
		t.Helper()
		var asked atomic.Int32
		r := serve(t, &rpcserver.Server{Authorize: func(_ context.Context, peer rpcserver.Peer) error {
			asked.Add(1)
			if peer.Protocol != codec.String() {
				return errors.New("the peer is incomplete")
			}
			return nil
		}})
		for range 2 {
			p := r.connect(codec)
			for range 3 {
				require.Equal(t, "OK", p.call(hello).Status)
			}
		}
		require.EqualValues(t, 2, asked.Load())
	})
}

func TestASenderThatIsNotAuthorizedIsToldAndNothingIsStored(t *testing.T) {
	for name, tc := range map[string]struct {
		authorize func() error
		kind      error
		reason    string
	}{
		"any error": {func() error { return errors.New("secret") }, wire.ErrForbidden, ""},
		"a reason":  {func() error { return rpcserver.WithReason(errors.New("secret"), "ask ops") }, wire.ErrForbidden, "ask ops"},
		"undecided": {func() error { return rpcserver.ErrBusy }, wire.ErrBusy, ""},
		"a panic":   {func() error { panic("a bug") }, nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			forEachCodec(t, func(t *testing.T, codec wire.Codec) {
				t.Helper()
				r := serve(t, &rpcserver.Server{Authorize: func(context.Context, rpcserver.Peer) error { return tc.authorize() }})
				p := r.connect(codec)
				p.send(event.Event{Body: make([]byte, 1<<20)})
				require.Equal(t, "FAILED", p.answer().Status)
				notice := p.notice
				require.Equal(t, wire.Notice{Refusal: tc.kind, Reason: tc.reason, Closing: true, Limit: notice.Limit}, notice)
				p.requireHangUp()
				require.Empty(t, r.stored())
				require.EqualValues(t, 1, r.Stats().Refused)
			})
		})
	}
}

func TestAConnectionEndsAtItsAge(t *testing.T) {
	forEachCodec(t, func(t *testing.T, codec wire.Codec) {
		t.Helper()
		r := serve(t, &rpcserver.Server{Limits: rpcserver.Limits{ConnectionAge: 100 * time.Second}})
		began := time.Now()
		idle, active := r.connect(codec), r.connect(codec)
		require.Equal(t, "OK", idle.call(hello).Status)

		time.Sleep(79 * time.Second)
		require.Equal(t, "OK", active.call(hello).Status)
		require.False(t, active.notice.Closing)
		time.Sleep(11 * time.Second)
		require.Equal(t, "OK", active.call(hello).Status)
		require.True(t, active.notice.Closing)
		active.requireHangUp()

		idle.requireHangUp()
		require.Equal(t, 100*time.Second, time.Since(began))
		require.Empty(t, r.logged())
	})
}
