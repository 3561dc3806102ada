// Package tlsconfig turns Flume's TLS keys into a [tls.Config] for a client or
// a server, and explains failed handshakes in terms of those keys.
package tlsconfig

import (
	"errors"
	"strings"

	"example.com/millrace/config"
)

// The names of the keys.
const (
	KeySSL                 = "ssl"
	KeyServerName          = "server-name"
	KeyTruststore          = "truststore"
	KeyTruststorePassword  = "truststore-password"
	KeyTruststoreType      = "truststore-type"
	KeyKeystore            = "keystore"
	KeyKeystorePassword    = "keystore-password"
	KeyKeystoreType        = "keystore-type"
	KeyKeystoreKey         = "keystore-key"
	KeyKeyPassword         = "key-password"
	KeyTrustAllCerts       = "trust-all-certs"
	KeyIncludeProtocols    = "include-protocols"
	KeyExcludeProtocols    = "exclude-protocols"
	KeyIncludeCipherSuites = "include-cipher-suites"
	KeyExcludeCipherSuites = "exclude-cipher-suites"
)

// SynonymOfSSL is accepted in place of [KeySSL].
const SynonymOfSSL = "tls"

// Settings holds the values of the TLS keys. Bind [Settings.Keys], then call
// [Settings.Client] or [Settings.Server].
type Settings struct {
	// Enabled is the ssl key.
	Enabled bool

	serverName    string
	trustAllCerts bool

	truststore, truststorePassword string
	keystore, keystorePassword     string
	keystoreKey, keyPassword       string

	// The types are only checked: a file's content says what it is.
	truststoreType, keystoreType string

	includeProtocols, excludeProtocols []string
	includeSuites, excludeSuites       []string
}

// Keys declares every TLS key.
func (s *Settings) Keys() []config.Key {
	return []config.Key{
		config.Bool(&s.Enabled, KeySSL, "Encrypt with TLS.").Default(false).Security(SynonymOfSSL),
		config.String(&s.serverName, KeyServerName,
			"Name to expect in the server's certificate, if not the host's.").Word(),
		config.String(&s.truststore, KeyTruststore,
			"File of certificates to trust. Without one, a client trusts the system's authorities."),
		config.Secret(&s.truststorePassword, KeyTruststorePassword, "Password of the truststore."),
		storeType(&s.truststoreType, KeyTruststoreType),
		config.String(&s.keystore, KeyKeystore, "File with the certificate to present and its private key."),
		config.Secret(&s.keystorePassword, KeyKeystorePassword, "Password of the keystore."),
		storeType(&s.keystoreType, KeyKeystoreType),
		config.String(&s.keystoreKey, KeyKeystoreKey, "PEM file with the private key, if a PEM keystore lacks it."),
		config.Secret(&s.keyPassword, KeyKeyPassword, "Password of the private key, if not the keystore's."),
		config.Bool(&s.trustAllCerts, KeyTrustAllCerts,
			"Accept any server certificate, which lets anyone on the path read the events.").Default(false),
		config.List(&s.includeProtocols, KeyIncludeProtocols,
			"The only protocols to use, by Java's names. Without it, TLSv1.2 and TLSv1.3."),
		config.List(&s.excludeProtocols, KeyExcludeProtocols, "Protocols never to use."),
		config.List(&s.includeSuites, KeyIncludeCipherSuites, "The only cipher suites to use, by Java's names."),
		config.List(&s.excludeSuites, KeyExcludeCipherSuites, "Cipher suites never to use."),
	}
}

func storeType(dst *string, name string) config.Key {
	return config.Enum(dst, name, "Format of the file. Any of the three opens under any type.",
		config.Choice("JKS"), config.Choice("PKCS12", "P12", "PFX"), config.Choice("PEM")).Default("JKS")
}

// checkPrerequisites refuses a key that would do nothing for lack of another:
// its author expects a protection that is not there.
func (s *Settings) checkPrerequisites() error {
	var errs []error
	for _, err := range s.missingPrerequisites() {
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (s *Settings) missingPrerequisites() (errs []*config.ConfigError) {
	need := func(present bool, want string, dependents ...setKey) {
		for _, key := range dependents {
			if key.set && !present {
				errs = append(errs, &config.ConfigError{Key: key.name, Value: key.shown, Want: want, Err: errNoEffect})
			}
		}
	}
	need(s.Enabled, KeySSL+" = true",
		textKey(KeyTruststore, s.truststore), textKey(KeyKeystore, s.keystore),
		textKey(KeyServerName, s.serverName), setKey{name: KeyTrustAllCerts, set: s.trustAllCerts},
		listKey(KeyIncludeProtocols, s.includeProtocols), listKey(KeyExcludeProtocols, s.excludeProtocols),
		listKey(KeyIncludeCipherSuites, s.includeSuites), listKey(KeyExcludeCipherSuites, s.excludeSuites))
	need(s.truststore != "", "a "+KeyTruststore, secretKey(KeyTruststorePassword, s.truststorePassword))
	need(s.keystore != "", "a "+KeyKeystore, textKey(KeyKeystoreKey, s.keystoreKey),
		secretKey(KeyKeystorePassword, s.keystorePassword), secretKey(KeyKeyPassword, s.keyPassword))
	return errs
}

var errNoEffect = errors.New("has no effect on its own")

// A setKey says whether a key is set, and what a message may show of it.
type setKey struct {
	name, shown string
	set         bool
}

func textKey(name, value string) setKey          { return setKey{name: name, shown: value, set: value != ""} }
func secretKey(name, value string) setKey        { return setKey{name: name, set: value != ""} }
func listKey(name string, items []string) setKey { return textKey(name, strings.Join(items, " ")) }
