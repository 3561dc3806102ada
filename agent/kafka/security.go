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
	keyProtocol      = "security.protocol"
	keyNameCheck     = "ssl.endpoint.identification.algorithm"
	keySkipNameCheck = "ssl.disableTLSHostnameVerification"

	plaintext     = "PLAINTEXT"
	ssl           = "SSL"
	saslPlaintext = "SASL_PLAINTEXT"
	saslSSL       = "SASL_SSL"
)

// tlsProperties are the Java client's names for the agent's TLS keys.
var tlsProperties = [...]struct{ name, key, help string }{
	{"ssl.truststore.location", tlsconfig.KeyTruststore, "File of certificates to trust. If unset, the system's certificates are trusted."},
	{"ssl.truststore.password", tlsconfig.KeyTruststorePassword, "Password of the truststore."},
	{"ssl.truststore.type", tlsconfig.KeyTruststoreType, "JKS, PKCS12 or PEM."},
	{"ssl.keystore.location", tlsconfig.KeyKeystore, "File with the certificate to present and its private key."},
	{"ssl.keystore.password", tlsconfig.KeyKeystorePassword, "Password of the keystore."},
	{"ssl.keystore.type", tlsconfig.KeyKeystoreType, "JKS, PKCS12 or PEM."},
	{"ssl.key.password", tlsconfig.KeyKeyPassword, "Password of the private key, if it differs from the keystore's password."},
	{"ssl.enabled.protocols", tlsconfig.KeyIncludeProtocols, "The only protocols to use."},
	{"ssl.cipher.suites", tlsconfig.KeyIncludeCipherSuites, "The only cipher suites to use."},
}

// isSecurityProperty reports whether ignoring a client property could make the connection
// less secure than the user intended.
func isSecurityProperty(others config.Properties, property string) bool {
	has := func(prefix string) bool { return strings.HasPrefix(strings.ToLower(property), prefix) }
	tuning := []string{
		"ssl.keymanager.algorithm", "ssl.trustmanager.algorithm", "ssl.secure.random.implementation",
		"sasl.kerberos.kinit.cmd", "sasl.kerberos.ticket.renew.", "sasl.kerberos.min.time.before.relogin", "sasl.login.refresh.",
	}
	aboutSecurity := slices.ContainsFunc([]string{"ssl.", "sasl.", "security."}, has) || others.CheckIgnored(property) != nil
	return aboutSecurity && !slices.ContainsFunc(tuning, has)
}

// security holds a client's TLS and SASL properties, and the configuration built from them.
type security struct {
	prefix        string
	protocol      string
	tlsValues     [len(tlsProperties)]string
	skipNameCheck bool
	login         login

	tlsConfig func() *tls.Config // nil without TLS
	mechanism sasl.Mechanism     // nil without SASL
}

func (s *security) keys(prefix string) []config.Key {
	s.prefix = prefix
	keys := []config.Key{config.Enum(&s.protocol, prefix+keyProtocol, "Whether to use TLS and SASL. If unset, neither is used.",
		config.Choice(plaintext), config.Choice(ssl), config.Choice(saslPlaintext), config.Choice(saslSSL))}
	for i, p := range tlsProperties {
		declare := config.String
		if strings.HasSuffix(p.name, "password") {
			declare = config.Secret
		}
		keys = append(keys, declare(&s.tlsValues[i], prefix+p.name, p.help))
	}
	keys = append(keys,
		config.Enum(new(string), prefix+"ssl.protocol", "Every value selects the newest version in `ssl.enabled.protocols` that the broker supports.",
			config.Choice("TLS"), config.Choice("TLSv1.2"), config.Choice("TLSv1.3")),
		config.Enum(new(string), prefix+keyNameCheck, "The broker's host name is verified unless `"+keySkipNameCheck+"` is true. As in Flume, an empty value counts as unset.",
			config.Choice("https")),
		config.Bool(&s.skipNameCheck, prefix+keySkipNameCheck, "Accept a trusted certificate for any host name.").Default(false))
	return append(keys, s.login.keys(prefix)...)
}

func (s *security) configure(setup *component.Setup) error {
	var tlsErr, saslErr error
	if s.protocol == ssl || s.protocol == saslSSL {
		tlsErr = s.configureTLS(setup)
	} else {
		for i, p := range tlsProperties {
			if s.tlsValues[i] != "" && strings.HasSuffix(p.name, "location") {
				tlsErr = errors.Join(tlsErr, s.reportUnused(setup, p.name))
			}
		}
	}
	if s.protocol == saslPlaintext || s.protocol == saslSSL {
		s.mechanism, saslErr = s.login.mechanism(setup, s.prefix)
	} else if s.login.jaas != "" {
		saslErr = s.reportUnused(setup, keyJAAS)
	}
	return errors.Join(tlsErr, saslErr)
}

// reportUnused warns of a property that the protocol does not use. If no protocol is set it
// returns an error, since the user expects security that is turned off.
func (s *security) reportUnused(setup *component.Setup, property string) error {
	if s.protocol != "" {
		setup.Warn(s.prefix+property, "has no effect under this "+keyProtocol)
		return nil
	}
	return &config.ConfigError{
		Key: s.prefix + property, Err: errors.New("has no effect, because " + s.prefix + keyProtocol + " is not set"),
		Want: "a protocol that uses it, or " + plaintext + " for no security",
	}
}

func (s *security) configureTLS(setup *component.Setup) error {
	props, names := config.Properties{tlsconfig.KeySSL: "true"}, map[string]string{}
	for i, p := range tlsProperties {
		props[p.key], names[p.key] = s.tlsValues[i], s.prefix+p.name
	}
	var settings tlskeys.TLS
	_, err := config.Bind(props, settings.ClientKeys())
	if err == nil {
		s.tlsConfig, err = settings.ClientWithGlobalKeystore(setup)
	}
	for _, cause := range component.Faults(err) {
		if wrong, ok := errors.AsType[*config.ConfigError](cause); ok && names[wrong.Key] != "" {
			wrong.Key = names[wrong.Key]
		}
	}
	return err
}

// encrypt performs the TLS handshake if TLS is enabled. It closes conn on failure.
func (s *security) encrypt(ctx context.Context, conn net.Conn, address string) (net.Conn, error) {
	if s.tlsConfig == nil {
		return conn, nil
	}
	cfg := s.tlsConfig()
	cfg.ServerName, _, _ = net.SplitHostPort(address) // it has just been dialled
	if s.skipNameCheck {
		tlsconfig.Expect(cfg, "")
	} else {
		tlsconfig.Expect(cfg, cfg.ServerName)
	}
	secured := tls.Client(conn, cfg)
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		// Flume drops an empty value of keyNameCheck, so its clients verify the name too.
		// Honouring the empty value would disable verification for existing configurations.
		if _, wrongHost := errors.AsType[x509.HostnameError](err); wrongHost {
			err = fmt.Errorf("%w (%s%s = true turns this check off; as in Flume, an empty %s does not)", err, s.prefix, keySkipNameCheck, keyNameCheck)
		}
		return nil, fmt.Errorf("TLS handshake with %s: %w", address, err)
	}
	return secured, nil
}
