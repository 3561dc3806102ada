// Java takes a certificate with a negative serial number, so Flume's peers and
// PKCS12 stores may have one.
//go:debug x509negativeserial=1

// Millrace sends events to Apache Flume, receives them, and runs an agent from a
// Flume configuration. Run "millrace help" for its commands.
package main

import (
	_ "time/tzdata" // Windows and minimal containers have no time zones of their own

	"example.com/millrace/agent/builtin"
	"example.com/millrace/agent/cli"
)

func main() { cli.Main(builtin.Registry()) }
