// Package thriftgen is what the Thrift compiler generates from Flume's
// ThriftSourceProtocol: its types, a client, and a processor for a server.
//
// Most programs need none of it. [example.com/millrace/rpcclient] sends to a Thrift
// source, and [example.com/millrace/rpcserver] is a ThriftSourceProtocol server.
// Use this package to add the service to a Thrift server that you already run.
package thriftgen
