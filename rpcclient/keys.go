package rpcclient

import (
	"example.com/millrace/internal/rpc/tlsconfig"
)

// The keys that choose the client and its hosts. docs/client-keys.md has each
// key's meaning and default.
const (
	KeyClientType   = "client.type"
	KeyTransport    = "transport"
	KeyHosts        = "hosts"
	KeyHostsPrefix  = "hosts."
	KeyMaxAttempts  = "max-attempts"
	KeyFailback     = "failback"
	KeyHostSelector = "host-selector"
	KeyHashHeader   = "hash-header"
	KeyBackoff      = "backoff"
	KeyMaxBackoff   = "maxBackoff"
)

// The keys for calls and connections.
const (
	KeyBatchSize               = "batch-size"
	KeyMaxEventSize            = "max-event-size"
	KeyConnectTimeout          = "connect-timeout"
	KeyRequestTimeout          = "request-timeout"
	KeyMaxConnections          = "maxConnections"
	KeyResetConnectionInterval = "reset-connection-interval"
	KeyProtocol                = "protocol"
	KeyCompressionType         = "compression-type"
	KeyCompressionLevel        = "compression-level"
	KeyCompressionOrder        = "compression-order"
	KeyMaxIOWorkers            = "maxIoWorkers"
)

// The keys for TLS, which docs/tls.md describes.
const (
	KeySSL                 = tlsconfig.KeySSL
	KeyServerName          = tlsconfig.KeyServerName
	KeyTruststore          = tlsconfig.KeyTruststore
	KeyTruststorePassword  = tlsconfig.KeyTruststorePassword
	KeyTruststoreType      = tlsconfig.KeyTruststoreType
	KeyKeystore            = tlsconfig.KeyKeystore
	KeyKeystorePassword    = tlsconfig.KeyKeystorePassword
	KeyKeystoreType        = tlsconfig.KeyKeystoreType
	KeyKeystoreKey         = tlsconfig.KeyKeystoreKey
	KeyKeyPassword         = tlsconfig.KeyKeyPassword
	KeyTrustAllCerts       = tlsconfig.KeyTrustAllCerts
	KeyIncludeProtocols    = tlsconfig.KeyIncludeProtocols
	KeyExcludeProtocols    = tlsconfig.KeyExcludeProtocols
	KeyIncludeCipherSuites = tlsconfig.KeyIncludeCipherSuites
	KeyExcludeCipherSuites = tlsconfig.KeyExcludeCipherSuites
)
