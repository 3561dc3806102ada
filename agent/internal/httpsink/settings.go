package httpsink

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"example.com/millrace/agent/internal/compress"
	"example.com/millrace/agent/internal/httpauth"
	"example.com/millrace/agent/internal/tlskeys"
	"example.com/millrace/config"
)

const (
	// KeyEndpoint is the key for the destination's URL, which each sink declares itself.
	KeyEndpoint       = "endpoint"
	keyRequestTimeout = "requestTimeout"

	// defaultMaxBatchBytes is just under the 4 MiB that gRPC servers accept by default.
	defaultMaxBatchBytes = 4000 << 10
)

// A Compression is the content coding of requests.
type Compression string

// The compressions.
const (
	None Compression = "none"
	Gzip Compression = "gzip"
	Zstd Compression = "zstd"
)

var compressors = map[Compression]compress.Func{Gzip: compress.Gzip, Zstd: compress.Zstandard}

// Defaults are those of the shared keys that differ between sinks.
type Defaults struct {
	BatchSize      int
	RequestTimeout time.Duration
	Compression    Compression // None if empty
}

// settings are the values of the shared keys.
type settings struct {
	batchSize, maxBatchBytes, maxInFlight       int
	minInterval, connectTimeout, requestTimeout time.Duration
	compression                                 Compression
	headers                                     config.Properties
	credentials                                 httpauth.Credentials
	tls                                         tlskeys.TLS
}

// SharedKeys declares the keys that every HTTP sink has.
func (s *settings) SharedKeys(defaults Defaults) []config.Key {
	keys := []config.Key{
		config.Int(&s.batchSize, "batchSize", "Maximum number of events in one request.").Default(defaults.BatchSize).Min(1),
		config.Size(&s.maxBatchBytes, "maxBatchBytes", "Maximum size of one request, before compression. A larger event is sent alone.").
			Default(defaultMaxBatchBytes).Min(1),
		config.Duration(&s.minInterval, "minInterval",
			"Minimum time between batches that are not full, for a server that wants few large requests.").Default(0).Max(longestWait),
		config.Int(&s.maxInFlight, "maxInFlight", "Maximum number of requests in flight. Above 1, batches may arrive out of order.").
			Default(1).Min(1).Max(256),
		config.Enum(&s.compression, "compression", "How requests are compressed.",
			config.Choice(None), config.Choice(Gzip), config.Choice(Zstd)).Default(cmp.Or(defaults.Compression, None)),
		config.Duration(&s.connectTimeout, "connectTimeout", "Timeout for connecting, and separately for the TLS handshake.").
			Default(5 * time.Second).Min(time.Millisecond),
		config.Duration(&s.requestTimeout, keyRequestTimeout, "How long the server may pause while reading a request, and how long it may then take to respond.").
			Default(defaults.RequestTimeout).Min(time.Millisecond),
		config.Prefix(&s.headers, prefixHeaders, "An HTTP header for every request. Its value is treated as a secret."),
	}
	return append(append(keys, s.credentials.ClientKeys()...), s.tls.URLKeys()...)
}

// ParseEndpoint returns a [*config.ConfigError], which does not quote text, unless text is
// an http or https URL.
func ParseEndpoint(text string) (*url.URL, error) {
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Hostname() == "" || defaultPorts[endpoint.Scheme] == "" {
		return nil, &config.ConfigError{Key: KeyEndpoint, Want: "a URL such as http://host:8080/path or https://host/path"}
	}
	endpoint.RawQuery = strings.ReplaceAll(endpoint.RawQuery, " ", "%20") // as a browser does
	return endpoint, nil
}
