package tlskeys

import (
	"os"
	"slices"

	"example.com/millrace/config"
	"example.com/millrace/internal/rpc/tlsconfig"
)

// A global is a -D property, and the environment variable that is used if it is not set.
type global struct {
	property, variable string
	store              string // the key of the store that it belongs to, if any
}

// The stores' types are left out, because a file's content says what it is.
var globals = map[string]global{
	tlsconfig.KeyKeystore:            {"javax.net.ssl.keyStore", "FLUME_SSL_KEYSTORE_PATH", tlsconfig.KeyKeystore},
	tlsconfig.KeyKeystorePassword:    {"javax.net.ssl.keyStorePassword", "FLUME_SSL_KEYSTORE_PASSWORD", tlsconfig.KeyKeystore},
	tlsconfig.KeyTruststore:          {"javax.net.ssl.trustStore", "FLUME_SSL_TRUSTSTORE_PATH", tlsconfig.KeyTruststore},
	tlsconfig.KeyTruststorePassword:  {"javax.net.ssl.trustStorePassword", "FLUME_SSL_TRUSTSTORE_PASSWORD", tlsconfig.KeyTruststore},
	tlsconfig.KeyIncludeProtocols:    {"flume.ssl.include.protocols", "FLUME_SSL_INCLUDE_PROTOCOLS", ""},
	tlsconfig.KeyExcludeProtocols:    {"flume.ssl.exclude.protocols", "FLUME_SSL_EXCLUDE_PROTOCOLS", ""},
	tlsconfig.KeyIncludeCipherSuites: {"flume.ssl.include.cipherSuites", "FLUME_SSL_INCLUDE_CIPHERSUITES", ""},
	tlsconfig.KeyExcludeCipherSuites: {"flume.ssl.exclude.cipherSuites", "FLUME_SSL_EXCLUDE_CIPHERSUITES", ""},
}

// Fallbacks returns the TLS keys that the agent's -D properties imply, or else
// the FLUME_SSL_* variables. They are for components that have ssl = true.
//
// Only the listed stores, and their passwords, are included. As in Flume, a server gets the
// keystore and a client the truststore. Giving either the other store would turn on mutual
// TLS, which the user did not ask for.
func Fallbacks(defines map[string]string, stores ...string) config.Properties {
	props := config.Properties{}
	for key, g := range globals {
		value, defined := defines[g.property]
		if !defined {
			value = os.Getenv(g.variable)
		}
		if g.store == "" || slices.Contains(stores, g.store) {
			props[key] = value
		}
	}
	return props
}
