package httpsink

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"example.com/millrace/agent/internal/connections"
)

const (
	// idleTimeout is below that of most servers and load balancers, so that a post
	// seldom reuses a connection that they are closing.
	idleTimeout  = 4 * time.Second
	maxRedirects = 5
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func (s *Sink) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.connectTimeout)
	defer cancel()
	conn, err := s.counts.Dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return newWatchedConn(conn.(*connections.Conn)), nil
}

// dialTLS reads the stores anew, so that a renewed certificate needs no reload.
func (s *Sink) dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := s.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(address) // it has just been dialed
	settings := s.tlsConfig()
	settings.ServerName = cmp.Or(settings.ServerName, host)
	if s.options.GRPC {
		settings.NextProtos = []string{"h2"}
	}
	ctx, cancel := context.WithTimeout(ctx, s.connectTimeout)
	defer cancel()
	encrypted := tls.Client(conn, settings)
	if err := encrypted.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return encrypted, nil
}

func (s *Sink) newTransport(proxy *url.URL) *http.Transport {
	transport := &http.Transport{
		Proxy:               http.ProxyURL(proxy),
		DialContext:         s.dial,
		TLSHandshakeTimeout: s.connectTimeout,
		IdleConnTimeout:     idleTimeout,
		MaxIdleConnsPerHost: s.maxInFlight,
		DisableCompression:  true, // responses are short
	}
	if s.tlsConfig != nil {
		// The second is for a tunnel through a proxy, which net/http encrypts itself.
		transport.DialTLSContext, transport.TLSClientConfig = s.dialTLS, s.tlsConfig()
	}
	if s.options.GRPC {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetUnencryptedHTTP2(true)
		// A request that times out leaves its connection open, even if the peer is gone.
		transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: s.requestTimeout, PingTimeout: s.requestTimeout}
	}
	return transport
}

// checkRedirect refuses a redirect that would drop the request's body, or send it
// to a server that the user did not name.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0].URL
	if next.Method != http.MethodPost || len(via) > maxRedirects ||
		next.URL.Scheme != first.Scheme || !strings.EqualFold(next.URL.Host, first.Host) {
		return http.ErrUseLastResponse
	}
	next.URL.User = first.User
	return nil
}

// proxyFor reads Java's proxy properties. It returns nil for a direct connection.
func proxyFor(endpoint *url.URL, defines map[string]string) (*url.URL, error) {
	hostKey, portKey := endpoint.Scheme+".proxyHost", endpoint.Scheme+".proxyPort"
	if defines[hostKey] == "" || bypassesProxy(endpoint.Hostname(), defines) {
		return nil, nil
	}
	port := cmp.Or(defines[portKey], defaultPorts[endpoint.Scheme])
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, errors.New("-D" + portKey + " is not a port")
	}
	proxy, err := url.Parse("http://" + net.JoinHostPort(strings.Trim(defines[hostKey], "[]"), port))
	if err != nil {
		return nil, errors.New("-D" + hostKey + " is not a host name or address")
	}
	return proxy, nil
}

// bypassesProxy follows Java, where loopback bypasses the proxy unless the list is set and empty.
func bypassesProxy(host string, defines map[string]string) bool {
	patterns, isSet := defines["http.nonProxyHosts"]
	if isSet && patterns == "" {
		return false
	}
	for pattern := range strings.SplitSeq(strings.ToLower(patterns)+"|localhost|127.*|::1", "|") {
		if matches, _ := path.Match(strings.Trim(pattern, " []"), strings.ToLower(host)); matches { // a malformed one matches nothing
			return true
		}
	}
	return false
}
