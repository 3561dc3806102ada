package rpcclient

// The keys that choose the client and its hosts. docs/sdk/client-keys.md has each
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
