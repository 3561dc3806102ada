// Package kerberos authenticates Flume's Thrift RPC with Kerberos (SASL GSSAPI), on the
// client and on the server. It is a module of its own, so that the SDK needs no Kerberos library.
//
// [NewClient] takes the properties of Java's SecureRpcClientFactory. [NewServerAuthenticator]
// makes an [example.com/millrace/rpcserver.Server] demand a ticket, as a Thrift source does
// with kerberos = true.
//
// Both sides need a keytab with AES keys, and krb5.conf. A client gets a ticket when it first
// connects and replaces it before it expires. A connection outlives its ticket, as in Flume.
//
// Also as in Flume, only the handshake is protected: calls are neither signed nor
// encrypted. Add TLS on a network that you do not trust.
package kerberos
