package testserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"example.com/millrace/avro"
	"example.com/millrace/config"
	"example.com/millrace/internal/rpc/thriftcodec"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/rpcserver"
)

// WithAvro makes the server as strict as a Java Avro source: it closes the connection of
// a client that uses Thrift or compression, and logs why. By default a server accepts
// every transport, as a Millrace agent does.
func WithAvro() Option { return func(o *options) { o.source.codec = avro.Codec{} } }

// WithDeflate is like [WithAvro], for a source with compression-type = deflate. It
// refuses a client that does not compress.
func WithDeflate() Option { return func(o *options) { o.source.deflate = true } }

// WithThrift is like [WithAvro], for a Thrift source with the compact protocol.
func WithThrift() Option { return func(o *options) { o.source.codec = thriftcodec.Compact } }

// WithThriftBinary is like [WithAvro], for a Thrift source with protocol = binary.
func WithThriftBinary() Option { return func(o *options) { o.source.codec = thriftcodec.Binary } }

// WithTransactionCapacity makes the server respond FAILED to a call of more than n events,
// as a Java agent does: with no kind and no reason. Java's memory channel has 100 by default.
func WithTransactionCapacity(n int) Option { return func(o *options) { o.transactionCapacity = n } }

// WithBatchLimit makes the server ask for calls of up to n events, as a Millrace agent
// does, so that a client with no batch-size grows its batches. The default is 100.
func WithBatchLimit(n int) Option { return func(o *options) { o.batchLimit = n } }

// A source is the one way of sending that a strict server accepts. The zero source
// accepts all.
type source struct {
	codec   wire.Codec
	deflate bool
}

// describe adds the properties that make a client match the source.
func (s source) describe(props config.Properties) error {
	isThrift := s.codec == thriftcodec.Compact || s.codec == thriftcodec.Binary
	switch {
	case isThrift && s.deflate:
		return errors.New("testserver: WithDeflate needs Avro, since Thrift has no compression")
	case isThrift:
		props["transport"] = "thrift"
	case s.deflate:
		props["compression-type"] = "deflate"
	}
	if s.codec == thriftcodec.Binary {
		props["protocol"] = "binary"
	}
	return nil
}

func (s source) check(_ context.Context, peer rpcserver.Peer) error {
	want := cmp.Or(s.codec, wire.Codec(avro.Codec{})).String()
	if s == (source{}) || (peer.Protocol == want && peer.Deflate == s.deflate) {
		return nil
	}
	return fmt.Errorf("%w: the client uses %s (deflate: %t), and the test server only %s (deflate: %t)",
		rpcserver.ErrAbort, peer.Protocol, peer.Deflate, want, s.deflate)
}
