// Package tlsconfig turns Flume's TLS keys into a [tls.Config] for a client or
// a server, and explains failed handshakes in terms of those keys.
package tlsconfig

import (
	"errors"
	"maps"
	"slices"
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
			"Name to expect in the server's certificate, if it differs from the host name.").Word(),
		config.String(&s.truststore, KeyTruststore,
			"File of certificates to trust. Without one, a client trusts the system's authorities."),
		config.Secret(&s.truststorePassword, KeyTruststorePassword, "Password of the truststore."),
		storeType(&s.truststoreType, KeyTruststoreType),
		config.String(&s.keystore, KeyKeystore, "File with the certificate to present and its private key."),
		config.Secret(&s.keystorePassword, KeyKeystorePassword, "Password of the keystore."),
		storeType(&s.keystoreType, KeyKeystoreType),
		config.String(&s.keystoreKey, KeyKeystoreKey, "PEM file with the private key, if a PEM keystore lacks it."),
		config.Secret(&s.keyPassword, KeyKeyPassword, "Password of the private key, if it differs from the keystore's password."),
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
	return config.Enum(dst, name, "Format of the file. A file in any of the three formats is read, whichever is set here.",
		config.Choice("JKS"), config.Choice("PKCS12", "P12", "PFX"), config.Choice("PEM")).Default("JKS")
}

// Properties returns the settings as text, with an empty value for a key that is unset or
// false. It leaves out the stores' types, which have no effect.
func (s *Settings) Properties() config.Properties {
	props := config.Properties{
		KeyServerName: s.serverName,
		KeyTruststore: s.truststore, KeyTruststorePassword: s.truststorePassword,
		KeyKeystore: s.keystore, KeyKeystorePassword: s.keystorePassword,
		KeyKeystoreKey: s.keystoreKey, KeyKeyPassword: s.keyPassword,
		KeyIncludeProtocols: strings.Join(s.includeProtocols, " "), KeyExcludeProtocols: strings.Join(s.excludeProtocols, " "),
		KeyIncludeCipherSuites: strings.Join(s.includeSuites, " "), KeyExcludeCipherSuites: strings.Join(s.excludeSuites, " "),
	}
	if s.Enabled {
		props[KeySSL] = "true"
	}
	if s.trustAllCerts {
		props[KeyTrustAllCerts] = "true"
	}
	return props
}

// prerequisite returns the key without which key does nothing.
func prerequisite(key string) string {
	switch key {
	case KeyTruststorePassword:
		return KeyTruststore
	case KeyKeystorePassword, KeyKeystoreKey, KeyKeyPassword:
		return KeyKeystore
	}
	return KeySSL
}

// Ignored returns the keys that are set, and do nothing for lack of another key.
func (s *Settings) Ignored() []string {
	props := s.Properties()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(props)), func(key string) bool {
		return props[key] == "" || props[prerequisite(key)] != ""
	})
}

// checkPrerequisites refuses the ignored keys: their author expects a protection that is
// not there.
func (s *Settings) checkPrerequisites() error {
	var errs []error
	for _, key := range s.Ignored() {
		err := &config.ConfigError{Key: key, Err: errors.New("has no effect on its own"), Want: KeySSL + " = true"}
		if store := prerequisite(key); store != KeySSL {
			err.Want = "a " + store
		}
		if !strings.HasSuffix(key, "password") {
			err.Value = s.Properties()[key]
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Fill gives each unset key its value in fallbacks, unless the key would then be ignored.
// It returns the keys that it filled.
func (s *Settings) Fill(fallbacks config.Properties) (filled []string, err error) {
	for _, key := range s.Keys() { // a store comes before its password
		name, own := key.Spec().Name, s.Properties()
		if fallbacks[name] == "" || own[name] != "" || own[prerequisite(name)] == "" {
			continue
		}
		if _, err := config.Bind(config.Properties{name: fallbacks[name]}, []config.Key{key}); err != nil {
			return nil, err
		}
		filled = append(filled, name)
	}
	return filled, nil
}
