package rpcclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"example.com/millrace/config"
)

// An Authenticator proves the client's identity on each new connection. Module
// example.com/millrace/contrib/kerberos has one for Flume's Kerberos.
type Authenticator interface {
	// Authenticate does a handshake on conn, after that of TLS and before any call.
	// It returns the connection for the calls: conn itself, or a wrapper that signs
	// or encrypts them. host is the server's name as it was configured.
	//
	// ctx and conn both end at the connect timeout, so it need not set a deadline or
	// close conn. It is called concurrently.
	Authenticate(ctx context.Context, conn net.Conn, host string) (net.Conn, error)
}

// WithAuthenticator authenticates each connection with a.
func WithAuthenticator(a Authenticator) Option {
	return func(o *options) { o.authenticate = a.Authenticate }
}

// The keys for Kerberos, which example.com/millrace/contrib/kerberos reads.
const (
	KeyKerberos        = "kerberos"
	KeyClientPrincipal = "client-principal"
	KeyClientKeytab    = "client-keytab"
	KeyServerPrincipal = "server-principal"
)

// kerberosSettings are read here only so that they are never ignored.
type kerberosSettings struct {
	enabled                            bool
	principal, keytab, serverPrincipal string
}

func (k *kerberosSettings) keys() []config.Key {
	return []config.Key{
		config.Bool(&k.enabled, KeyKerberos, "Whether to authenticate to a Thrift source with Kerberos.").Default(false),
		config.String(&k.principal, KeyClientPrincipal, "The Kerberos principal to log in as. `_HOST` stands for this machine.").Word(),
		config.String(&k.keytab, KeyClientKeytab, "The keytab of that principal."),
		config.String(&k.serverPrincipal, KeyServerPrincipal, "The source's principal. `_HOST` stands for the host that is dialed.").Word(),
	}
}

// checkKerberos refuses Kerberos settings that would have no effect.
func (s *settings) checkKerberos(props Properties) error {
	k := &s.kerberos
	switch {
	case k.enabled && s.authenticate == nil:
		return &ConfigError{
			Key: KeyKerberos, Value: "true",
			Err:  errors.New("Kerberos needs the separate module example.com/millrace/contrib/kerberos"), //nolint:staticcheck // a proper noun
			Want: "false, or a client from kerberos.NewClient",
		}
	case k.enabled && s.transport != typeThrift:
		return &ConfigError{Key: KeyKerberos, Value: "true", Want: "false, because only Thrift has Kerberos"}
	case s.authenticate != nil:
		return nil
	}
	value, _ := props.Lookup(KeyKerberos)
	turnedOff := strings.EqualFold(config.TrimComment(value), "false")
	var errs []error
	for _, key := range []struct{ name, value string }{
		{KeyClientPrincipal, k.principal}, {KeyClientKeytab, k.keytab}, {KeyServerPrincipal, k.serverPrincipal},
	} {
		switch {
		case key.value == "":
		case turnedOff:
			s.warn(config.Warning{Key: key.name, Message: "has no effect: kerberos is false"})
		default:
			errs = append(errs, &ConfigError{
				Key: key.name,
				Err: fmt.Errorf("%w; set kerberos = true, for which a Go program needs example.com/millrace/contrib/kerberos", config.ErrIgnoredSecurity),
			})
		}
	}
	return errors.Join(errs...)
}
