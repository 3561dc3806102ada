package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	saslkerberos "github.com/twmb/franz-go/pkg/sasl/kerberos"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/contrib/kerberos/krb5"
)

const (
	keyJAAS    = "sasl.jaas.config"
	keyService = "sasl.kerberos.service.name"
	defineJAAS = "java.security.auth.login.config"

	gssapi      = "GSSAPI"
	saslPlain   = "PLAIN"
	scramSHA256 = "SCRAM-SHA-256"
	scramSHA512 = "SCRAM-SHA-512"
)

// login holds a client's SASL properties.
type login struct{ name, jaas, service string }

func (l *login) keys(prefix string) []config.Key {
	return []config.Key{
		config.Enum(&l.name, prefix+"sasl.mechanism", "The SASL mechanism.",
			config.Choice(gssapi), config.Choice(saslPlain), config.Choice(scramSHA256), config.Choice(scramSHA512)).Default(gssapi),
		config.Secret(&l.jaas, prefix+keyJAAS, "One JAAS login module. If unset, the `KafkaClient` section of the file in `-D"+defineJAAS+"` is used."),
		config.String(&l.service, prefix+keyService, "The first part of the brokers' Kerberos principal.").Word(),
	}
}

func (l *login) mechanism(setup *component.Setup, prefix string) (sasl.Mechanism, error) {
	var mechanism sasl.Mechanism
	modules, err := l.modules(setup.Defines)
	if err == nil {
		mechanism, err = l.choose(modules, setup)
	}
	if err == nil {
		return mechanism, nil
	}
	if l.jaas == "" {
		return nil, &config.ConfigError{Key: prefix + keyProtocol, Err: err}
	}
	return nil, &config.ConfigError{Key: prefix + keyJAAS, Err: err}
}

func (l *login) modules(defines map[string]string) ([]loginModule, error) {
	if l.jaas != "" {
		return parseJAASLine(l.jaas)
	}
	// A leading = tells Java to read no other file.
	path := strings.TrimPrefix(strings.TrimPrefix(defines[defineJAAS], "="), "file:")
	if path == "" {
		return nil, errors.New("SASL needs " + keyJAAS + ", or a file in -D" + defineJAAS)
	}
	modules, err := readJAASFile(path, defines)
	if err != nil {
		return nil, fmt.Errorf("-D%s: %w", defineJAAS, err)
	}
	return modules, nil
}

// choose builds the mechanism from the first login module that supports it.
func (l *login) choose(modules []loginModule, setup *component.Setup) (sasl.Mechanism, error) {
	for _, m := range modules {
		switch {
		case l.name == gssapi && m.is("Krb5LoginModule"):
			return l.kerberos(m, setup)
		case l.name != gssapi && (m.is("PlainLoginModule") || m.is("ScramLoginModule")):
			return l.password(m)
		}
	}
	return nil, fmt.Errorf("sasl.mechanism is %s, but no login module supports it: GSSAPI needs Krb5LoginModule, "+
		"and the other mechanisms need PlainLoginModule or ScramLoginModule", l.name)
}

func (l *login) password(m loginModule) (sasl.Mechanism, error) {
	user, password := m.options["username"], m.options["password"]
	if user == "" || password == "" {
		return nil, errors.New("the login module needs a username and a password")
	}
	auth := scram.Auth{User: user, Pass: password, IsToken: m.isTrue("tokenauth")}
	switch l.name {
	case scramSHA256:
		return auth.AsSha256Mechanism(), nil
	case scramSHA512:
		return auth.AsSha512Mechanism(), nil
	}
	return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
}

func (l *login) kerberos(m loginModule, setup *component.Setup) (sasl.Mechanism, error) {
	principal, keytab, service := m.options["principal"], m.options["keytab"], m.options["servicename"]
	switch {
	case !m.isTrue("usekeytab") || principal == "" || keytab == "":
		return nil, errors.New("Krb5LoginModule needs useKeyTab=true, keyTab and principal; a ticket cache cannot be used")
	case service == "" && l.service == "":
		return nil, errors.New("GSSAPI needs " + keyService + ", which is usually kafka")
	case service != "" && l.service != "" && service != l.service:
		return nil, errors.New("the login module's serviceName differs from " + keyService)
	}
	keys, err := krb5.NewLogin(principal, strings.TrimPrefix(keytab, "file:"), setup.Defines[krb5.ConfigProperty])
	if err != nil {
		return nil, err
	}
	return keytabMechanism{keys, cmp.Or(service, l.service), setup.Goroutines}, nil
}

var errNoTicket = errors.New("no Kerberos ticket")

// A keytabMechanism logs in again for each connection, so tickets need no renewal and a
// replaced keytab takes effect.
type keytabMechanism struct {
	login      *krb5.Login
	service    string
	goroutines *component.Goroutines
}

func (keytabMechanism) Name() string { return gssapi }

func (k keytabMechanism) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	var (
		session sasl.Session
		first   []byte
	)
	// The Kerberos library takes no context, but has its own timeout.
	done := make(chan error, 1)
	k.goroutines.Go(nil, func() {
		client, err := k.login.Connect()
		if err == nil {
			defer client.Destroy()
			// Without PersistAfterAuth, a finalizer would destroy the client a second time.
			auth := saslkerberos.Auth{Client: client, Service: k.service, PersistAfterAuth: true}
			session, first, err = auth.AsMechanism().Authenticate(ctx, host)
		}
		if err != nil {
			err = fmt.Errorf("%w for the service %s: %w", errNoTicket, k.service, err)
		}
		done <- err
	})
	select {
	case err := <-done:
		return session, first, err
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}
