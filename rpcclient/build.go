package rpcclient

import (
	"crypto/tls"
	"errors"
	"slices"

	"example.com/millrace/avro"
	"example.com/millrace/config"
	"example.com/millrace/hostselector"
	"example.com/millrace/internal/rpc/thriftcodec"
	"example.com/millrace/internal/rpc/transport"
	"example.com/millrace/internal/rpc/wire"
)

// build makes the router behind any client whose hosts come from properties.
func build(props Properties, opts []Option) (*router, error) {
	s := newSettings(opts)
	props = s.override(props)
	bindErr := s.bind(props, s.keys())
	s.hostKeys.portOptional = s.resolver != nil
	_, hasBatchSize := props.Lookup(KeyBatchSize)
	s.growsBatches = !hasBatchSize
	entries, warnings, hostsErr := s.hostKeys.list()
	s.warn(warnings...)
	if err := errors.Join(bindErr, hostsErr, s.reconcile(), s.checkKerberos(props)); err != nil {
		return nil, err
	}
	if len(entries) > 1 && !s.isDecorator() {
		s.warn(config.Warning{
			Key: KeyHosts, Message: "only the first host is used: set client.type to default_failover or default_loadbalance",
		})
		entries = entries[:1]
	}
	currentTLS, err := s.loadTLS(props)
	if err != nil {
		return nil, err
	}

	s.currentTLS = currentTLS
	s.discovers = slices.ContainsFunc(entries, func(h hostselector.HostInfo) bool { return h.AllAddresses })
	r := newRouter(s)
	r.setGroups(entries)
	return r, nil
}

func (s *settings) loadTLS(props Properties) (func() *tls.Config, error) {
	if s.tlsConfig == nil {
		return s.tls.Client(s.log)
	}
	for _, key := range s.tls.Keys() {
		name := key.Spec().Name
		if _, set := props.Lookup(name); set && (name != KeySSL || !s.tls.Enabled) {
			return nil, &ConfigError{Key: name, Want: "no value, because WithTLSConfig replaces the TLS keys"}
		}
	}
	return func() *tls.Config { return s.tlsConfig }, nil
}

// newRemoteHost makes a host with a transport of its own. serverName is the name that
// its certificate must have.
func (s *settings) newRemoteHost(info hostselector.HostInfo, serverName string, dial DialFunc) *host {
	client := transport.NewClient(transport.Config{
		Codec:          s.codec(),
		Address:        info.Address(),
		Dial:           dial,
		TLS:            s.currentTLS,
		ServerName:     serverName,
		Authenticate:   s.authenticate,
		Deflate:        s.compression == compressionDeflate,
		DeflateLevel:   s.compressionLevel,
		CompressFirst:  s.compressionOrder == compressFirst,
		ConnectTimeout: s.connectTimeout,
		RequestTimeout: s.requestTimeout,
		MaxConnections: s.maxConnections,
		MaxAge:         s.resetInterval,
		MaxMerge:       s.batchSize,
		Grow:           s.growsBatches,
		OnPanic:        s.hooks.OnPanic,
	})
	return s.newHost(info, client, nil)
}

func (s *settings) codec() wire.Codec {
	switch {
	case s.transport != typeThrift:
		return avro.Codec{}
	case s.protocol == protocolBinary:
		return thriftcodec.Binary
	default:
		return thriftcodec.Compact
	}
}
