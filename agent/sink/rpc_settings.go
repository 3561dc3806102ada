package sink

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/tlskeys"
	"example.com/millrace/config"
	"example.com/millrace/rpcclient"
)

const (
	keyHostname = "hostname"
	keyPort     = "port"

	// In hosts, Flume uses this name for hostname and port. Files that list more
	// hosts rely on that.
	firstHost    = "h1"
	keyFirstHost = rpcclient.KeyHostsPrefix + firstHost
)

// rpcSettings turn an RPC sink's keys into the properties of its client.
type rpcSettings struct {
	thrift bool

	hostname string
	port     int
	// values has the client's keys as text, under their own names. spellings has each name as
	// the user wrote it.
	values    config.Properties
	spellings map[string]string

	usesHostname, impliesTransport bool
}

// A clientKey declares a key of the client, and leaves its default and the check of its value
// to the client.
type clientKey struct {
	config.Key // always nil; it only supplies an unexported method, which config.Bind skips for SetUnparsed
	spec       config.Spec
	settings   *rpcSettings
}

func (k clientKey) Spec() config.Spec { return k.spec }

func (k clientKey) SetUnparsed(name, spelling, value string) {
	k.settings.values[name], k.settings.spellings[name] = value, spelling
}

func (s *rpcSettings) keys() []config.Key {
	if s.values == nil {
		s.values, s.spellings = config.Properties{}, map[string]string{}
	}
	keys := []config.Key{
		config.String(&s.hostname, keyHostname, "The name or address of the next agent. Required unless `hosts` is set.").Word(),
		config.Port(&s.port, keyPort, "The port of its source. Required with `hostname`."),
	}
	for _, spec := range rpcclient.Keys() {
		switch spec.Name {
		case rpcclient.KeyMaxIOWorkers:
			keys = append(keys, config.Unused(spec.Name, "there is no pool of threads"))
			continue
		case rpcclient.KeyHosts:
			spec.Required = false
		case rpcclient.KeyResetConnectionInterval:
			spec.Aliases = append(spec.Aliases, "connection-reset-interval")
		case rpcclient.KeyTransport:
			if s.thrift {
				spec.Default, spec.Help = "thrift", "The protocol, for any `client.type`."
			}
		}
		keys = append(keys, clientKey{spec: spec, settings: s})
	}
	return keys
}

// resolve completes the client's properties.
func (s *rpcSettings) resolve(setup *component.Setup) error {
	errs := []error{s.resolveAddress(setup), s.explain(s.resolveTLS(setup))}
	s.dropNumbersThatFlumeReplaces(setup)
	if s.thrift && s.word(rpcclient.KeyTransport) == "" {
		s.values[rpcclient.KeyTransport], s.impliesTransport = "thrift", true
		if s.word(rpcclient.KeyCompressionType) == "deflate" {
			s.drop(setup, rpcclient.KeyCompressionType, "has no effect: only Avro has compression")
		}
	}
	return errors.Join(errs...)
}

func (s *rpcSettings) resolveAddress(setup *component.Setup) error {
	if s.word(rpcclient.KeyHosts) == "" {
		s.values[rpcclient.KeyHosts] = firstHost
	}
	_, hasAddress := s.values.Lookup(keyFirstHost)
	if hasAddress || !slices.Contains(splitList(s.word(rpcclient.KeyHosts)), firstHost) {
		if s.hostname != "" {
			setup.Warn(keyHostname, "has no effect: the hosts keys give the addresses")
		}
		return nil
	}

	s.usesHostname = true
	var errs []error
	if s.hostname == "" {
		errs = append(errs, &config.ConfigError{Key: keyHostname, Err: config.ErrNotSet, Want: "the next agent's name or address"})
	}
	if s.port == 0 {
		errs = append(errs, &config.ConfigError{Key: keyPort, Err: config.ErrNotSet, Want: "the port of the next agent's source"})
	}
	host := s.hostname
	if ip, err := netip.ParseAddr(host); err == nil && ip.Is6() {
		host = "[" + host + "]"
	}
	s.values[keyFirstHost] = host + ":" + strconv.Itoa(s.port)
	return errors.Join(errs...)
}

// resolveTLS replaces the TLS keys with those that apply by the agent's rules.
func (s *rpcSettings) resolveTLS(setup *component.Setup) error {
	var tls tlskeys.TLS
	keys, written := tls.ClientKeys(), config.Properties{}
	for _, key := range keys {
		name := key.Spec().Name
		written[name] = s.values[name]
		delete(s.values, name)
	}
	if _, err := config.Bind(written, keys); err != nil {
		return err
	}
	resolved, err := tls.ClientProperties(setup)
	maps.Copy(s.values, resolved)
	return err
}

// dropNumbersThatFlumeReplaces ignores the out-of-range values that Flume ignores.
// Obeying request-timeout = 30 would fail every call.
func (s *rpcSettings) dropNumbersThatFlumeReplaces(setup *component.Setup) {
	const shortTimeout = "is under 1000 ms; for a shorter time write a unit, as in 500ms"
	for _, r := range []struct {
		key       string
		low, high int
		problem   string
	}{
		{rpcclient.KeyBatchSize, 1, math.MaxInt, "is under 1"},
		{rpcclient.KeyMaxConnections, 1, math.MaxInt, "is under 1"},
		{rpcclient.KeyConnectTimeout, 1000, math.MaxInt, shortTimeout},
		{rpcclient.KeyRequestTimeout, 1000, math.MaxInt, shortTimeout},
		{rpcclient.KeyResetConnectionInterval, 0, math.MaxInt, "is negative"},
		{rpcclient.KeyCompressionLevel, 0, 9, "is not from 0 to 9"},
	} {
		if n, err := strconv.Atoi(s.word(r.key)); err == nil && (n < r.low || n > r.high) {
			s.drop(setup, r.key, "the default is used, as in Flume, because the value "+r.problem)
		}
	}
}

// word returns the value of a client's key in lower case and without a comment.
func (s *rpcSettings) word(key string) string {
	return strings.ToLower(config.TrimComment(s.values[key]))
}

// spelling returns a client's key as the user wrote it, for messages.
func (s *rpcSettings) spelling(key string) string { return cmp.Or(s.spellings[key], key) }

func (s *rpcSettings) drop(setup *component.Setup, key, why string) {
	delete(s.values, key)
	setup.Warn(s.spelling(key), why)
}

// explain makes the client's errors point to the keys that the user wrote.
func (s *rpcSettings) explain(err error) error {
	var errs []error
	for _, problem := range component.Faults(err) {
		wrong, ok := errors.AsType[*config.ConfigError](problem)
		switch {
		case !ok:
		case s.impliesTransport && wrong.Key == rpcclient.KeyTransport:
			problem = &config.ConfigError{Key: s.spelling(rpcclient.KeyClientType), Value: s.word(rpcclient.KeyClientType), Want: "a client for Thrift"}
		case !s.usesHostname || !strings.EqualFold(wrong.Key, keyFirstHost):
			wrong.Key = s.spelling(wrong.Key)
		case s.hostname == "" || s.port == 0:
			continue // resolveAddress has reported it
		default:
			problem = &config.ConfigError{Key: keyHostname, Value: s.hostname, Want: "a host name or an IP address, without a port"}
		}
		errs = append(errs, problem)
	}
	return errors.Join(errs...)
}
