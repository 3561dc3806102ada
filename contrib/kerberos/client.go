package kerberos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"

	"example.com/millrace/config"
	"example.com/millrace/contrib/kerberos/krb5"
	"example.com/millrace/rpcclient"
)

// NewClient is like [rpcclient.New], for a Thrift client that authenticates with the keys
// client-principal, client-keytab and server-principal. It contacts nobody until the first call.
//
// The keys kerberos and transport default to true and thrift. With kerberos = false the
// client is an ordinary one, so that one program can serve both kinds of deployment.
func NewClient(props rpcclient.Properties, opts ...rpcclient.Option) (rpcclient.RpcClient, error) {
	value, _ := props.Lookup(rpcclient.KeyKerberos)
	value = config.TrimComment(value)
	if value != "" && !strings.EqualFold(value, "true") {
		return rpcclient.New(props, opts...) // which refuses any value but false
	}
	authenticator, err := LoadClientAuthenticator(props, "")
	if err != nil {
		return nil, err
	}
	props = maps.Clone(props)
	if value == "" {
		props[rpcclient.KeyKerberos] = "true"
	}
	if _, set := props.Lookup(rpcclient.KeyTransport); !set {
		props[rpcclient.KeyTransport] = "thrift"
	}
	return rpcclient.New(props, append(slices.Clip(opts), rpcclient.WithAuthenticator(authenticator))...)
}

// LoadClientAuthenticator calls [NewClientAuthenticator] with the values of client-principal,
// client-keytab and server-principal. krb5Conf is as in [Config].
func LoadClientAuthenticator(props rpcclient.Properties, krb5Conf string) (rpcclient.Authenticator, error) {
	principal, _ := props.Lookup(rpcclient.KeyClientPrincipal)
	keytab, _ := props.Lookup(rpcclient.KeyClientKeytab)
	server, _ := props.Lookup(rpcclient.KeyServerPrincipal)
	return NewClientAuthenticator(Config{Principal: config.TrimComment(principal), Keytab: keytab, Krb5Conf: krb5Conf}, config.TrimComment(server))
}

// NewClientAuthenticator returns what [rpcclient.WithAuthenticator] takes. Several clients
// can share it, and with it their tickets. The error holds a [*config.ConfigError].
//
// Each server must prove that it is serverPrincipal, in which _HOST stands for the name of
// the host that is dialed. So one setting serves a failover or load-balancing client.
func NewClientAuthenticator(c Config, serverPrincipal string) (rpcclient.Authenticator, error) {
	login, err := c.login(rpcclient.KeyClientPrincipal, rpcclient.KeyClientKeytab)
	err = errors.Join(err, required(rpcclient.KeyServerPrincipal, serverPrincipal, "the source's agent-principal"))
	if err != nil {
		return nil, err
	}
	return &client{login: login, server: serverPrincipal, tickets: newTickets(login.Ticket)}, nil
}

type client struct {
	login   *krb5.Login
	server  string // may hold _HOST
	tickets *tickets
}

func (c *client) Authenticate(ctx context.Context, conn net.Conn, host string) (net.Conn, error) {
	service, err := c.login.ServiceOn(c.server, host)
	if err != nil {
		return nil, err
	}
	ticket, err := c.tickets.get(ctx, service)
	if err != nil {
		return nil, err
	}
	err = initiate(conn, ticket)
	if err == nil {
		return conn, nil
	}
	if errors.Is(err, errRefused) { // the server's key may have changed
		c.tickets.forget(service, ticket)
	} else {
		err = fmt.Errorf("%w; check that the source has kerberos = true, and the same ssl as this client", err)
	}
	return nil, fmt.Errorf("%s to %s: %w", c.login, service, err)
}

// initiate is the client's side of the handshake.
func initiate(conn io.ReadWriter, ticket *krb5.Ticket) error {
	initiator, err := ticket.Initiate()
	if err != nil {
		return err
	}
	if err := writeMessage(conn, statusStart, []byte(mechanism)); err != nil {
		return err
	}
	reply, err := exchange(conn, initiator.Token)
	if err != nil {
		return err
	}
	wrapper, err := initiator.Finish(reply)
	if err != nil {
		return err
	}
	offer, err := exchange(conn, nil)
	if err != nil {
		return err
	}
	layers, err := wrapper.Unwrap(offer)
	if err != nil {
		return err
	}
	if err := checkLayers(layers); err != nil {
		return err
	}
	choice, err := wrapper.Wrap([]byte{noLayer, 0, 0, 0}, false)
	if err != nil {
		return err
	}
	if err := writeMessage(conn, statusComplete, choice); err != nil {
		return err
	}
	last, _, err := readMessage(conn)
	if err == nil && last != statusComplete {
		return errors.New("the server did not complete the handshake")
	}
	return err
}
