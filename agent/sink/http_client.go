package sink

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/tlskeys"
	"example.com/millrace/config"
	"example.com/millrace/internal/rpc/tlsconfig"
)

const (
	// idleTimeout is below that of most servers and load balancers, so that a post
	// seldom reuses a connection that they are closing.
	idleTimeout  = 4 * time.Second
	maxRedirects = 5
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func newHTTPClient(endpoint *url.URL, connectTimeout time.Duration, setup *component.Setup) (*http.Client, error) {
	proxy, err := proxyFor(endpoint, setup.Defines)
	if err != nil {
		return nil, err
	}
	counts := newConnectionCounts(setup.Counters)
	transport := &http.Transport{
		Proxy: http.ProxyURL(proxy),
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, connectTimeout)
			defer cancel()
			conn, err := counts.dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return newHTTPConn(conn.(*countedConn)), nil
		},
		TLSHandshakeTimeout: connectTimeout,
		IdleConnTimeout:     idleTimeout,
		DisableCompression:  true, // responses are short
	}
	if endpoint.Scheme == "https" {
		if transport.TLSClientConfig, err = globalTLS(setup); err != nil {
			return nil, fmt.Errorf("invalid global TLS settings: %w", err)
		}
	}
	return &http.Client{Transport: transport, CheckRedirect: checkRedirect}, nil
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

func globalTLS(setup *component.Setup) (*tls.Config, error) {
	var settings tlskeys.TLS
	if _, err := config.Bind(config.Properties{tlsconfig.KeySSL: "true"}, settings.ClientKeys()); err != nil {
		return nil, err
	}
	log, configured := captureWarnings(setup.Log, func(key, message string) {
		setup.Warn(keyEndpoint, "the global TLS setting for "+key+": "+message)
	})
	defer configured()
	current, err := settings.Client(&component.Setup{Defines: setup.Defines, Log: log})
	if err != nil {
		return nil, err
	}
	return current(), nil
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
