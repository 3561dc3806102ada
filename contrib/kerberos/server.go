package kerberos

import (
	"context"
	"errors"
	"fmt"
	"net"

	"example.com/millrace/contrib/kerberos/krb5"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/rpcserver"
)

// The keys of Flume's Thrift source for [Config.Principal] and [Config.Keytab].
const (
	KeyAgentPrincipal = "agent-principal"
	KeyAgentKeytab    = "agent-keytab"
)

// NewServerAuthenticator returns a value for [rpcserver.Server.Authenticator]. It never
// contacts the KDC. The error holds a [*example.com/millrace/config.ConfigError].
//
// As in Flume, it accepts every principal that the KDC gives a ticket for this one. The
// sender's whole principal is in [rpcserver.Peer.Identity], for a narrower rule.
func NewServerAuthenticator(c Config) (rpcserver.Authenticator, error) {
	login, err := c.login(KeyAgentPrincipal, KeyAgentKeytab)
	if err != nil {
		return nil, err
	}
	return server{login}, nil
}

type server struct{ login *krb5.Login }

func (s server) Authenticate(_ context.Context, conn net.Conn) (net.Conn, string, error) {
	principal, err := s.accept(conn)
	if err != nil {
		refuse(conn, err)
		return nil, "", err
	}
	return conn, principal, writeMessage(conn, statusComplete, nil)
}

// accept is the server's side of the handshake, up to its last message.
func (s server) accept(conn net.Conn) (principal string, err error) {
	token, err := readStart(conn)
	if err != nil {
		return "", err
	}
	accepted, err := s.login.Accept(token, conn.RemoteAddr())
	if err != nil {
		return "", err
	}
	if accepted.Reply != nil {
		if _, err := exchange(conn, accepted.Reply); err != nil {
			return "", err
		}
	}
	offer, err := accepted.Wrap([]byte{noLayer, 0, 0, 0}, false)
	if err != nil {
		return "", err
	}
	if token, err = exchange(conn, offer); err != nil {
		return "", err
	}
	choice, err := accepted.Unwrap(token)
	if err != nil {
		return "", err
	}
	if err := checkLayers(choice); err != nil {
		return "", err
	}
	if actingAs := string(choice[layerTokenSize:]); actingAs != "" && actingAs != accepted.Client {
		return "", fmt.Errorf("%s may not act as %s", accepted.Client, wire.Quote(actingAs))
	}
	return accepted.Client, nil
}

// readStart reads the client's choice of mechanism, and returns its first token.
func readStart(conn net.Conn) (token []byte, err error) {
	first, name, err := readMessage(conn)
	switch {
	case err != nil:
		return nil, err
	case first != statusStart:
		return nil, errNotSASL
	case string(name) != mechanism:
		return nil, fmt.Errorf("the SASL mechanism is %s, and only %s is supported", wire.Quote(name), mechanism)
	}
	_, token, err = readMessage(conn)
	return token, err
}

// refuse tells the client why, as Java's server does.
func refuse(conn net.Conn, err error) {
	s := statusBad
	switch {
	case errors.Is(err, errNotSASL):
		s = statusError
	case errors.Is(err, krb5.ErrOwnKeytab):
		err = krb5.ErrOwnKeytab // without its path
	}
	_ = writeMessage(conn, s, []byte(err.Error())) // the client may have gone
}
