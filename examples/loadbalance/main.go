// Loadbalance spreads events over the agents that a properties file names.
// Stop one of them and run it again: the other gets every event.
//
//	millrace listen 127.0.0.1:41414 &
//	millrace listen 127.0.0.1:41415 &
//	go run ./examples/loadbalance examples/loadbalance/client.properties
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: loadbalance FILE.properties")
	}
	if err := run(context.Background(), os.Stdout, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, path string) error {
	props, err := rpcclient.LoadProperties(path)
	if err != nil {
		return err
	}
	client, err := rpcclient.New(props)
	if err != nil {
		return err
	}
	defer client.Close()

	for i := range 10 {
		if err := client.Append(ctx, event.NewText(fmt.Sprint("event ", i+1), nil)); err != nil {
			return err
		}
	}
	for _, host := range client.(rpcclient.StatsReporter).Stats().Hosts {
		fmt.Fprintf(out, "%s is %s and stored %d events\n", host.Host.Name, host.State, host.Events)
	}
	return nil
}
