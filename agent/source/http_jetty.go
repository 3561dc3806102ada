package source

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

const jettyTLSPrefix = "SslContextFactory."

// Flume passes the keys under these prefixes to Jetty's setters.
var jettyPrefixes = [...]string{"QueuedThreadPool.", "HttpConfiguration.", "ServerConnector.", jettyTLSPrefix}

// jettyKeys holds the keys under each of those prefixes.
type jettyKeys [len(jettyPrefixes)]config.Properties

func (j *jettyKeys) keys() (keys []config.Key) {
	for i, prefix := range jettyPrefixes {
		help := "Settings of Jetty, which have no effect."
		if prefix == jettyTLSPrefix {
			help = "TLS settings of Jetty. Those that affect security are errors, and the others have no effect."
		}
		keys = append(keys, config.Prefix(&j[i], prefix, help))
	}
	return keys
}

// check warns about each key, or refuses it if ignoring it would weaken security.
func (j *jettyKeys) check(setup *component.Setup, port *tcpPort) error {
	var errs []error
	for i, prefix := range jettyPrefixes {
		for _, name := range slices.Sorted(maps.Keys(j[i])) {
			want := ""
			switch value := config.TrimComment(j[i][name]); {
			case prefix == jettyTLSPrefix:
				want = replaceJettyTLS(strings.ToLower(name), strings.ToLower(value), port)
			case prefix == "ServerConnector." && strings.EqualFold(name, "host") && value != port.bind:
				want = "the address in bind" // in Flume this key overrides bind, and may be more restrictive
			}
			if want == "" {
				setup.Warn(prefix+name, "has no effect: it is a setting of Jetty")
			} else {
				errs = append(errs, &config.ConfigError{Key: prefix + name, Err: errors.New("this security setting is not supported"), Want: want})
			}
		}
	}
	return errors.Join(errs...)
}

// replaceJettyTLS says what to use instead of a setting, or returns "" if it is
// safe to ignore.
func replaceJettyTLS(name, value string, port *tcpPort) string {
	switch name {
	case "needclientauth":
		if value == "false" || port.isMutual() {
			return ""
		}
		return "ssl = true and a truststore, which make the source demand client certificates"
	case "wantclientauth", "renegotiationallowed", "maxrenegotiations", "useciphersuitesorder",
		"sessioncachingenabled", "sslsessioncachesize", "sslsessiontimeout", "stoptimeout":
		return ""
	}
	if port.tls == nil {
		return ""
	}
	return "the source's own TLS keys, such as keystore, truststore and include-protocols"
}
