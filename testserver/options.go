package testserver

import (
	"crypto/tls"
	"log/slog"

	"example.com/millrace/rpcserver"
)

// An Option changes how a [Server] starts.
type Option func(*options)

type options struct {
	network   *Network // nil for a socket
	handler   rpcserver.Handler
	log       *slog.Logger
	tls       *tls.Config
	ownTLS    bool
	mutualTLS bool

	source              source
	transactionCapacity int
	batchLimit          int
}

// WithNetwork makes the server listen in memory rather than on a socket.
func WithNetwork(network *Network) Option { return func(o *options) { o.network = network } }

// WithHandler gives h the events that the server would have stored, after any
// fault. The server then keeps none itself. h must not call the server.
func WithHandler(h rpcserver.Handler) Option { return func(o *options) { o.handler = h } }

// WithLogger sends the server's log lines to log rather than [slog.Default].
func WithLogger(log *slog.Logger) Option { return func(o *options) { o.log = log } }

// WithTLS makes the server require TLS, with a throwaway certificate.
// [Server.Properties] then names a truststore, which suits every test server in
// the process.
func WithTLS() Option { return func(o *options) { o.ownTLS = true } }

// WithMutualTLS is like [WithTLS], and also demands a client certificate.
// [Server.Properties] then names a keystore too.
func WithMutualTLS() Option { return func(o *options) { o.ownTLS, o.mutualTLS = true, true } }

// WithTLSConfig makes the server require TLS with certificates of the test's
// own. Telling the client to trust them is up to the test.
func WithTLSConfig(config *tls.Config) Option { return func(o *options) { o.tls = config } }
