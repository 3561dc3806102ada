// Millrace sends events to Apache Flume, receives them, and measures an agent.
// Run "millrace help" for its commands.
package main

import (
	"context"
	"os"

	"example.com/millrace/cli"
)

func main() {
	os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
