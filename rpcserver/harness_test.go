package rpcserver_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/avro"
	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/thriftcodec"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/internal/rpc/wire/wiretest"
	"example.com/millrace/rpcserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var hello = event.NewText("hello", map[string]string{"host": "web-1"})

// forEachCodec runs test for each protocol, on synctest's clock.
func forEachCodec(t *testing.T, test func(*testing.T, wire.Codec)) {
	t.Helper()
	for _, codec := range []wire.Codec{avro.Codec{}, thriftcodec.Compact, thriftcodec.Binary} {
		t.Run(codec.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, codec) })
		})
	}
}

// callOfSize returns a Thrift compact call with a body of that size.
func callOfSize(size int) []byte {
	return wiretest.FirstCall(thriftcodec.Compact, event.Event{Body: make([]byte, size)})
}

// deflated returns the start of a zlib stream, flushed after data.
func deflated(tb testing.TB, data []byte) []byte {
	tb.Helper()
	var out bytes.Buffer
	w := zlib.NewWriter(&out)
	_, err := w.Write(data)
	require.NoError(tb, err)
	require.NoError(tb, w.Flush())
	return out.Bytes()
}

// A rig is a server on in-memory connections, with what it stored and logged.
type rig struct {
	*rpcserver.Server
	t        *testing.T
	accepted chan net.Conn
	closed   chan struct{}
	stop     func()

	mu    sync.Mutex
	calls [][]event.Event
	lines []string
}

// serve starts s. If it has no handler, the rig stores the calls.
func serve(t *testing.T, s *rpcserver.Server) *rig {
	t.Helper()
	r := &rig{Server: s, t: t, accepted: make(chan net.Conn), closed: make(chan struct{})}
	r.stop = sync.OnceFunc(func() { close(r.closed) })
	s.Logger = slog.New(slog.NewTextHandler(r, nil))
	if s.Handler == nil {
		s.Handler = r
	}
	served := make(chan error)
	go func() { served <- s.Serve(rigListener{r}) }()
	t.Cleanup(func() {
		assert.NoError(t, s.Close())
		assert.NoError(t, s.Shutdown(context.Background()))
		assert.ErrorIs(t, <-served, rpcserver.ErrServerClosed)
		assert.Zero(t, s.BudgetInUse(), "the budget is all returned")
	})
	return r
}

func (r *rig) HandleEvents(_ context.Context, events []event.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, events)
	return nil
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, string(line))
	return len(line), nil
}

func (r *rig) stored() []wiretest.Plain {
	r.mu.Lock()
	defer r.mu.Unlock()
	return wiretest.Plains(slices.Concat(r.calls...))
}

// logged returns the log, once the server has nothing left to do.
func (r *rig) logged() []string {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.lines)
}

// requireOneLine checks that the log is one line, which has all of the parts.
func (r *rig) requireOneLine(parts ...string) {
	r.t.Helper()
	lines := r.logged()
	require.Len(r.t, lines, 1, strings.Join(lines, ""))
	for _, part := range append(parts, "peer=pipe") {
		require.Contains(r.t, lines[0], part)
	}
}

func (r *rig) dial() net.Conn {
	client, server := net.Pipe()
	r.accepted <- server
	r.t.Cleanup(func() { client.Close() })
	return client
}

func (r *rig) connect(codec wire.Codec) *peer { return newPeer(r.t, codec, r.dial()) }

type rigListener struct{ *rig }

func (l rigListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l rigListener) Close() error { l.stop(); return nil }
func (rigListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

// A peer is a client that reads its responses with the libraries' decoders.
type peer struct {
	t        *testing.T
	codec    wire.Codec
	out      io.Writer
	frames   *wire.FrameReader
	caller   wire.Caller
	answered uint32
	notice   wire.Notice // of the last response
}

func newPeer(t *testing.T, codec wire.Codec, conn io.ReadWriter) *peer {
	t.Helper()
	return &peer{t: t, codec: codec, out: conn, frames: wiretest.Frames(codec, conn), caller: codec.NewCaller()}
}

func (p *peer) encode(events ...event.Event) []byte {
	return wiretest.Call(p.codec, p.caller, wire.AppendBatch, events)
}

// send writes in the background, because a pipe holds nothing.
func send(w io.Writer, data []byte) { go func() { _, _ = w.Write(data) }() }

func (p *peer) send(events ...event.Event) { send(p.out, p.encode(events...)) }

func (p *peer) call(events ...event.Event) wiretest.Response {
	p.t.Helper()
	_, err := p.out.Write(p.encode(events...))
	require.NoError(p.t, err)
	return p.answer()
}

func (p *peer) answer() wiretest.Response {
	p.t.Helper()
	frame, err := p.frames.Next()
	require.NoError(p.t, err)
	p.notice, _ = p.caller.ReadResponse(frame) // the status is read below, without our codec
	p.answered++
	if p.codec.Framing() == wire.Netty {
		require.Equal(p.t, p.answered, frame.Serial)
		return wiretest.AvroResponse(p.t, frame.Message, p.answered == 1)
	}
	answer, sequence := wiretest.ThriftResponse(p.t, p.codec == thriftcodec.Compact, frame.Message)
	require.EqualValues(p.t, p.answered, sequence)
	return answer
}

func (p *peer) requireHangUp() {
	p.t.Helper()
	_, err := p.frames.Next()
	require.ErrorIs(p.t, err, io.EOF)
}

// A gate is a handler that holds each call until it is closed.
type gate chan struct{}

func (g gate) HandleEvents(ctx context.Context, _ []event.Event) error {
	select {
	case <-g:
		return nil
	case <-ctx.Done():
		return rpcserver.ErrAbort
	}
}

type call = []event.Event

// handlerFunc is a handler that needs no context.
type handlerFunc func(call) error

func (f handlerFunc) HandleEvents(_ context.Context, events call) error { return f(events) }
