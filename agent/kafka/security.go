package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/tlskeys"
	"example.com/millrace/config"
	"example.com/millrace/internal/rpc/tlsconfig"
)

const (
	keyProtocol  = "security.protocol"
	keyNameCheck = "ssl.endpoint.identification.algorithm"
	keyAnyName   = "ssl.disableTLSHostnameVerification"

	plaintext     = "PLAINTEXT"
	ssl           = "SSL"
	saslPlaintext = "SASL_PLAINTEXT"
	saslSSL       = "SASL_SSL"
)

// tlsProperties are the Java client's names for the agent's TLS keys.
var tlsProperties = [...]struct{ name, key, help string }{
	{"ssl.truststore.location", tlsconfig.KeyTruststore, "File of certificates to trust. Without one, the system's."},
	{"ssl.truststore.password", tlsconfig.KeyTruststorePassword, "Password of the truststore."},
	{"ssl.truststore.type", tlsconfig.KeyTruststoreType, "JKS, PKCS12 or PEM."},
	{"ssl.keystore.location", tlsconfig.KeyKeystore, "File with the certificate to present and its private key."},
	{"ssl.keystore.password", tlsconfig.KeyKeystorePassword, "Password of the keystore."},
	{"ssl.keystore.type", tlsconfig.KeyKeystoreType, "JKS, PKCS12 or PEM."},
	{"ssl.key.password", tlsconfig.KeyKeyPassword, "Password of the private key, if not the keystore's."},
	{"ssl.enabled.protocols", tlsconfig.KeyIncludeProtocols, "The only protocols to use."},
	{"ssl.cipher.suites", tlsconfig.KeyIncludeCipherSuites, "The only cipher suites to use."},
}

// isProtection reports whether ignoring a client property could leave a
// connection less safe than its author meant.
func isProtection(others config.Properties, property string) bool {
	has := func(prefix string) bool { return strings.HasPrefix(strings.ToLower(property), prefix) }
	tuning := []string{
		"ssl.keymanager.algorithm", "ssl.trustmanager.algorithm", "ssl.secure.random.implementation",
		"sasl.kerberos.kinit.cmd", "sasl.kerberos.ticket.renew.", "sasl.kerberos.min.time.before.relogin", "sasl.login.refresh.",
	}
	suspect := slices.ContainsFunc([]string{"ssl.", "sasl.", "security."}, has) || others.CheckIgnored(property) != nil
	return suspect && !slices.ContainsFunc(tuning, has)
}

// security holds a client's TLS and SASL properties, and what is made of them.
type security struct {
	prefix    string
	protocol  string
	tlsValues [len(tlsProperties)]string
	anyName   bool
	login     login

	tlsConfig func() *tls.Config // nil without TLS
	mechanism sasl.Mechanism     // nil without SASL
}

func (s *security) keys(prefix string) []config.Key {
	s.prefix = prefix
	keys := []config.Key{config.Enum(&s.protocol, prefix+keyProtocol, "Whether to encrypt and whether to log in. Unset, neither.",
		config.Choice(plaintext), config.Choice(ssl), config.Choice(saslPlaintext), config.Choice(saslSSL))}
	for i, p := range tlsProperties {
		declare := config.String
		if strings.HasSuffix(p.name, "password") {
			declare = config.Secret
		}
		keys = append(keys, declare(&s.tlsValues[i], prefix+p.name, p.help))
	}
	keys = append(keys,
		config.Enum(new(string), prefix+"ssl.protocol", "Any of these means the newest of `ssl.enabled.protocols` that the broker has.",
			config.Choice("TLS"), config.Choice("TLSv1.2"), config.Choice("TLSv1.3")),
		config.Enum(new(string), prefix+keyNameCheck, "The broker's name is checked, unless the next key says not to. As in Flume, an empty value counts as unset.",
			config.Choice("https")),
		config.Bool(&s.anyName, prefix+keyAnyName, "Accept a trusted certificate whatever host it names.").Default(false))
	return append(keys, s.login.keys(prefix)...)
}

func (s *security) configure(setup *component.Setup) error {
	var tlsErr, saslErr error
	if s.protocol == ssl || s.protocol == saslSSL {
		tlsErr = s.configureTLS(setup)
	} else {
		for i, p := range tlsProperties {
			if s.tlsValues[i] != "" && strings.HasSuffix(p.name, "location") {
				tlsErr = errors.Join(tlsErr, s.idle(setup, p.name))
			}
		}
	}
	if s.protocol == saslPlaintext || s.protocol == saslSSL {
		s.mechanism, saslErr = s.login.mechanism(setup, s.prefix)
	} else if s.login.jaas != "" {
		saslErr = s.idle(setup, keyJAAS)
	}
	return errors.Join(tlsErr, saslErr)
}

// idle reports a property that the protocol does not use. That is an error if
// no protocol was chosen, since its author then expects a protection that is off.
func (s *security) idle(setup *component.Setup, property string) error {
	if s.protocol != "" {
		setup.Warn(s.prefix+property, "has no effect under this "+keyProtocol)
		return nil
	}
	return &config.ConfigError{
		Key: s.prefix + property, Err: errors.New("has no effect, because " + s.prefix + keyProtocol + " is not set"),
		Want: "a protocol that uses it, or " + plaintext + " to go without",
	}
}

func (s *security) configureTLS(setup *component.Setup) error {
	props, names := config.Properties{tlsconfig.KeySSL: "true"}, map[string]string{}
	for i, p := range tlsProperties {
		props[p.key], names[p.key] = s.tlsValues[i], s.prefix+p.name
	}
	// Unlike Flume's other clients, its Kafka clients take the global keystore too.
	global := tlskeys.Fallbacks(setup.Defines, true)
	for _, key := range []string{tlsconfig.KeyKeystore, tlsconfig.KeyKeystorePassword} {
		if props[key] == "" && (key == tlsconfig.KeyKeystore || props[tlsconfig.KeyKeystore] != "") {
			props[key] = global[key]
		}
	}

	var settings tlskeys.TLS
	_, err := config.Bind(props, settings.ClientKeys())
	if err == nil {
		s.tlsConfig, err = settings.Client(setup)
	}
	for _, fault := range component.Faults(err) {
		if wrong, ok := errors.AsType[*config.ConfigError](fault); ok && names[wrong.Key] != "" {
			wrong.Key = names[wrong.Key]
		}
	}
	return err
}

// encrypt shakes hands on conn if TLS is on. It closes conn if that fails.
func (s *security) encrypt(ctx context.Context, conn net.Conn, address string) (net.Conn, error) {
	if s.tlsConfig == nil {
		return conn, nil
	}
	cfg := s.tlsConfig()
	cfg.ServerName, _, _ = net.SplitHostPort(address) // it has just been dialled
	if s.anyName {
		tlsconfig.Expect(cfg, "")
	} else {
		tlsconfig.Expect(cfg, cfg.ServerName)
	}
	secured := tls.Client(conn, cfg)
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		// Flume drops an empty value, so its clients check the name too. Obeying one
		// would turn that off for a file that works today.
		if _, misnamed := errors.AsType[x509.HostnameError](err); misnamed {
			err = fmt.Errorf("%w (%s%s = true turns this check off; as in Flume, an empty %s does not)", err, s.prefix, keyAnyName, keyNameCheck)
		}
		return nil, fmt.Errorf("TLS handshake with %s: %w", address, err)
	}
	return secured, nil
}
