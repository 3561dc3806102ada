// Package idl holds the definitions of Flume's two RPC services.
//
// After changing flume.thrift, run "go generate ./idl" to rewrite package
// thriftgen. That needs the Thrift compiler, version 0.17 or later.
package idl

import _ "embed" // for go:embed

//go:generate thrift --gen go:skip_remote -out .. flume.thrift
//go:generate gofmt -w ../thriftgen

//go:embed flume.avpr
var avroProtocol string

// AvroProtocol returns the text that Millrace announces in an Avro handshake. It
// uses the namespace of Flume 1.x, which Flume 2.0 accepts too, whereas 1.x
// refuses that of 2.0.
func AvroProtocol() string { return avroProtocol }
