package source

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/httpauth"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/ownlog"
)

const headerTimeout = 10 * time.Second

// An httpPort is what the sources that serve HTTP share: the server, authentication, and
// the limits on a request's size, time and memory.
type httpPort struct {
	tcpPort
	requestSize, headerSize     int
	requestTimeout, idleTimeout time.Duration
	auth                        httpauth.Credentials

	memory              budget
	calls               callCounter
	readFail, otherFail *atomic.Int64
}

func (p *httpPort) requestTimeoutKey() config.Key {
	return config.Duration(&p.requestTimeout, "request-timeout", "Timeout for reading a request, from its first byte.").
		Default(time.Minute).Min(time.Millisecond)
}

func (p *httpPort) configure(setup *component.Setup) error {
	p.calls = newCallCounter(setup.Counters, "AppendBatch")
	p.readFail, p.otherFail = setup.Counters.Counter(readFailCounter), setup.Counters.Counter("GenericProcessingFail")
	p.memory.total = int64(sharedSize(p.requestSize))
	p.authenticates, p.authRemedy = p.auth.Required(), "set "+httpauth.KeyToken
	return errors.Join(p.tcpPort.configure(setup), p.auth.Validate())
}

// run serves until ctx ends, and speaks HTTP/2 as well if http2 is not nil. It gives serve
// the context in which to put events.
func (p *httpPort) run(ctx context.Context, http2 *http.HTTP2Config, serve func(context.Context, http.ResponseWriter, *http.Request)) error {
	// In HTTP/2 a handler can outlive its connection, and can even start after it has closed.
	var serving sync.RWMutex
	defer serving.Lock()
	var conns sync.WaitGroup
	defer conns.Wait()
	// The request's own context cannot be used: it ends when a sender half-closes its connection.
	putting, cancel := component.Outlive(ctx, putGrace)
	defer cancel()
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !serving.TryRLock() {
				panic(http.ErrAbortHandler)
			}
			defer serving.RUnlock()
			serve(putting, w, r)
		}),
		DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout:            min(headerTimeout, p.requestTimeout),
		ReadTimeout:                  p.requestTimeout,
		IdleTimeout:                  cmp.Or(p.idleTimeout, -1), // to Jetty, 0 is no limit
		MaxHeaderBytes:               p.headerSize,
		ErrorLog:                     ownlog.ForHTTP(p.log),
		Protocols:                    new(http.Protocols),
		HTTP2:                        http2,
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				conns.Add(1)
			case http.StateClosed:
				conns.Done()
			default:
			}
		},
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(http2 != nil)
	server.Protocols.SetUnencryptedHTTP2(http2 != nil)
	var listener net.Listener = p.listeners[0]
	switch {
	case p.tls != nil && http2 != nil:
		listener = tls.NewListener(listener, offerHTTP2(p.tls))
	case p.tls != nil:
		listener = tls.NewListener(listener, p.tls)
	}
	return serveUntil(ctx, p.goroutines, server, func() error { return server.Serve(listener) })
}

// offerHTTP2 adds ALPN to the settings of each handshake, which follow the keystore's file.
func offerHTTP2(base *tls.Config) *tls.Config {
	offering := base.Clone()
	offering.NextProtos = []string{"h2", "http/1.1"}
	if base.GetConfigForClient != nil {
		offering.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			current, err := base.GetConfigForClient(hello)
			if current != nil {
				current = current.Clone()
				current.NextProtos = offering.NextProtos
			}
			return current, err
		}
	}
	return offering
}

// handle calls serve if r has the credentials, with a lease on the source's memory. It
// returns the outcome as an HTTP status, with a message unless that is 200.
func (p *httpPort) handle(w http.ResponseWriter, r *http.Request, serve func(*lease) (int, string)) (status int, message string) {
	if p.auth.Allows(r) {
		memory := &lease{budget: &p.memory}
		defer memory.release()
		status, message = http.StatusInternalServerError, errFailed.Error() // in case of a panic
		p.goroutines.Run(func() { status, message = serve(memory) })
	} else {
		p.readFail.Add(1)
		p.log.Warn("refused a request whose token or password is missing or wrong", "peer", r.RemoteAddr)
		status, message = http.StatusUnauthorized, httpauth.DeniedMessage
	}
	// The time for the response starts only now, so that a slow put does not use it up.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(responseTimeout)) // fails only if the sender has gone
	return status, message
}

// readFailure logs why a request could not be read, and returns what to tell the sender.
func (p *httpPort) readFailure(r *http.Request, status int, err error) (int, string) {
	p.readFail.Add(1)
	p.log.Warn("refused a request", "peer", r.RemoteAddr, "error", err)
	return status, err.Error()
}

// store puts a request's events, and returns what to tell the sender.
func (p *httpPort) store(ctx context.Context, out component.Output, r *http.Request, events []event.Event) (status int, message string) {
	err := p.calls.put(ctx, out, events)
	switch {
	case err == nil:
		return http.StatusOK, ""
	case errors.Is(err, component.ErrFull):
		return http.StatusServiceUnavailable, component.ErrFull.Error()
	case ctx.Err() != nil:
		return http.StatusServiceUnavailable, errStopping.Error()
	case errors.Is(err, component.ErrNeverFits):
		p.log.Warn("refused a batch that is larger than a channel's capacity", "peer", r.RemoteAddr, "events", len(events), "error", err)
		return http.StatusRequestEntityTooLarge, component.ErrNeverFits.Error() + ": send smaller batches"
	}
	p.otherFail.Add(1)
	p.log.Error("could not store a request's events", "peer", r.RemoteAddr, "events", len(events), "error", err)
	// The cause may name the agent's files.
	return http.StatusInternalServerError, "the events could not be stored: see the agent's log"
}
