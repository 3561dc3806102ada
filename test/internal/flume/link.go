package flume

import "maps"

// A Link is a transport and its options. The zero Link is plain Avro.
type Link struct {
	Thrift  bool
	Binary  bool // Thrift's binary encoding, in place of compact
	Deflate bool // for Avro only
	TLS     bool
}

// Transport returns "avro" or "thrift".
func (l Link) Transport() string {
	if l.Thrift {
		return "thrift"
	}
	return "avro"
}

// SourceKeys returns a [Flow.Source] that receives over the link.
func (l Link) SourceKeys(stores Keystores) map[string]string {
	keys := l.keys(stores.ServerKeys)
	keys["type"] = l.Transport()
	return keys
}

// ClientKeys returns properties, for Flume's client or Millrace's, that send to addr over the link.
func (l Link) ClientKeys(stores Keystores, addr string) map[string]string {
	keys := l.Options(stores)
	keys["hosts"], keys["hosts.h1"] = "h1", addr
	if l.Thrift {
		keys["client.type"] = "thrift"
	}
	return keys
}

// Options is like [Link.ClientKeys], without the host and the transport.
func (l Link) Options(stores Keystores) map[string]string { return l.keys(stores.ClientKeys) }

func (l Link) keys(tlsKeys map[string]string) map[string]string {
	keys := map[string]string{}
	if l.Binary {
		keys["protocol"] = "binary"
	}
	if l.Deflate {
		keys["compression-type"] = "deflate"
	}
	if l.TLS {
		maps.Copy(keys, tlsKeys)
	}
	return keys
}
