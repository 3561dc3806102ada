package rpcserver_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/avro"
	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/internal/rpc/wire/wiretest"
	"example.com/millrace/rpcserver"
)

func TestEachOutcomeGetsAResponseAtOnce(t *testing.T) {
	fails := func(err error) handlerFunc { return func(call) error { return err } }
	for name, tc := range map[string]struct {
		handler handlerFunc
		status  string
		stats   rpcserver.Stats
		log     []string
	}{
		"stored": {fails(nil), "OK", rpcserver.Stats{Calls: 1, Events: 2}, nil},
		"busy":   {fails(fmt.Errorf("full: %w", rpcserver.ErrBusy)), "FAILED", rpcserver.Stats{Busy: 1}, nil},
		"error":  {fails(errors.New("disk gone")), "FAILED", rpcserver.Stats{Failed: 1}, []string{"the handler failed", "disk gone"}},
		"error from another hop": {
			fails(&wire.LimitError{What: "things"}), "FAILED", rpcserver.Stats{Failed: 1}, []string{"the handler failed"},
		},
		"panic": {func(call) error { panic("oops") }, "FAILED", rpcserver.Stats{Panics: 1}, []string{"panic=oops", "server_test.go"}},
	} {
		t.Run(name, func(t *testing.T) {
			forEachCodec(t, func(t *testing.T, codec wire.Codec) {
				t.Helper()
				r, start := serve(t, &rpcserver.Server{Handler: tc.handler}), time.Now()
				p := r.connect(codec)
				require.Equal(t, tc.status, p.call(hello, hello).Status)
				require.Zero(t, time.Since(start))
				want := tc.stats
				want.Connections = 1
				require.Equal(t, want, r.Stats())
				if tc.log == nil {
					require.Empty(t, r.logged())
				} else {
					r.requireOneLine(tc.log...)
				}
				for range 50 {
					require.Equal(t, tc.status, p.call(hello).Status, "the connection lives on")
				}
				require.LessOrEqual(t, len(r.logged()), 10, "the log's rate is limited")
			})
		})
	}
}

func TestOnPanicComesAfterTheResponseAndTheLog(t *testing.T) {
	forEachCodec(t, func(t *testing.T, codec wire.Codec) {
		t.Helper()
		reports := make(chan string)
		r := serve(t, &rpcserver.Server{
			Handler: handlerFunc(func(call) error { panic("oops") }),
			OnPanic: func(value any, stack []byte) { reports <- fmt.Sprintln(value, string(stack)) },
		})
		require.Equal(t, "FAILED", r.connect(codec).call(hello).Status)
		r.requireOneLine("panicked")
		require.Regexp(t, `(?s)^oops .*server_test\.go`, <-reports)
	})
}

// A panickingListener accepts connections that panic when they are read.
type panickingListener struct{ net.Listener }

func (l panickingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return panickingConn{conn}, err
}

type panickingConn struct{ net.Conn }

func (panickingConn) Read([]byte) (int, error) { panic("in a read") }

func TestOnPanicHearsOfAPanicOutsideTheHandler(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	reports, served := make(chan any), make(chan error)
	server := &rpcserver.Server{
		Handler: handlerFunc(func(call) error { return nil }),
		OnPanic: func(value any, _ []byte) { reports <- value },
	}
	go func() { served <- server.Serve(panickingListener{listener}) }()
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	require.Equal(t, "in a read", <-reports)
	require.NoError(t, server.Shutdown(t.Context()))
	require.Error(t, <-served)
}

func TestAbortHangsUpWithoutAResponse(t *testing.T) {
	forEachCodec(t, func(t *testing.T, codec wire.Codec) {
		t.Helper()
		r := serve(t, &rpcserver.Server{Handler: handlerFunc(func(call) error { return rpcserver.ErrAbort })})
		p := r.connect(codec)
		p.send(hello)
		p.requireHangUp()
		require.Empty(t, r.logged())
		require.Equal(t, rpcserver.Stats{Failed: 1}, r.Stats())
	})
}

func TestPipelinedCallsAreHandledInOrderAndMayBeKept(t *testing.T) {
	forEachCodec(t, func(t *testing.T, codec wire.Codec) {
		t.Helper()
		var store rig
		pause := time.Hour // longer than any limit, and shorter for each call
		p := serve(t, &rpcserver.Server{Handler: handlerFunc(func(c call) error {
			time.Sleep(pause)
			pause -= time.Second
			return store.HandleEvents(t.Context(), c)
		})}).connect(codec)
		require.Equal(t, "OK", p.call().Status)
		var events call
		var stream []byte
		for i := range 100 {
			events = append(events, event.NewText(strconv.Itoa(i), map[string]string{"n": strconv.Itoa(i)}))
			stream = append(stream, p.encode(events[i])...)
		}
		send(p.out, stream)
		for range events {
			require.Equal(t, "OK", p.answer().Status)
		}
		require.Equal(t, wiretest.Plains(events), store.stored())
	})
}

func TestShutdownFinishesCallsInFlightAndClosesTheRest(t *testing.T) {
	forEachCodec(t, func(t *testing.T, codec wire.Codec) {
		t.Helper()
		held := make(gate)
		r := serve(t, &rpcserver.Server{Handler: held})
		busy, idle, partial := r.connect(codec), r.connect(codec), r.connect(codec)
		busy.send(hello)
		send(partial.out, partial.encode(hello)[:20])
		synctest.Wait()

		done := make(chan error, 1)
		go func() { done <- r.Shutdown(t.Context()) }()
		idle.requireHangUp()
		partial.requireHangUp()
		synctest.Wait()
		require.Empty(t, done)
		close(held)
		require.Equal(t, "OK", busy.answer().Status)
		busy.requireHangUp()
		require.NoError(t, <-done)
		require.Empty(t, r.logged())
		require.ErrorIs(t, r.Serve(rigListener{r}), rpcserver.ErrServerClosed)
	})
}

func TestCloseAndAShutdownPastItsDeadlineCancelHandlers(t *testing.T) {
	for _, graceful := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			r := serve(t, &rpcserver.Server{Handler: make(gate)})
			p := r.connect(avro.Codec{})
			p.send(hello)
			synctest.Wait()
			if graceful {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				require.ErrorIs(t, r.Shutdown(ctx), context.DeadlineExceeded)
			} else {
				require.NoError(t, r.Close())
			}
			p.requireHangUp()
			require.Empty(t, r.logged())
			require.Zero(t, r.Stats().Connections)
		})
	}
}

// A failingListener returns its errors in turn.
type failingListener struct {
	net.Listener
	errs   []error
	closed bool
}

func (l *failingListener) Accept() (net.Conn, error) {
	err := l.errs[0]
	l.errs = l.errs[1:]
	return nil, err
}

func (l *failingListener) Close() error { l.closed = true; return nil }

func TestServeOutlastsALackOfDescriptors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &failingListener{errs: append(slices.Repeat([]error{syscall.EMFILE}, 3), io.ErrClosedPipe)}
		s := rpcserver.Server{Handler: make(gate), Logger: slog.New(slog.DiscardHandler)}
		require.ErrorIs(t, s.Serve(l), io.ErrClosedPipe)
		require.True(t, l.closed)
	})
}

func TestServeRefusesWrongSettings(t *testing.T) {
	require.ErrorContains(t, new(rpcserver.Server).Serve(&failingListener{}), "Handler is nil")
	s := rpcserver.Server{Handler: make(gate), Limits: rpcserver.Limits{CallEvents: -1}}
	require.ErrorContains(t, s.Serve(&failingListener{}), "CallEvents:-1")
}
