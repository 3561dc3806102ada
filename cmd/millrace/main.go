// Millrace sends events to Apache Flume, receives them, and runs an agent from a
// Flume configuration. Run "millrace help" for its commands.
package main

import (
	"example.com/millrace/agent/builtin"
	"example.com/millrace/cli"
)

func main() { cli.Main(builtin.Registry()) }
