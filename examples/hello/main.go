// Hello sends one event to a Flume agent's Avro source, or to "millrace listen".
//
//	go run ./examples/hello [HOST:PORT]
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

func main() {
	address := "127.0.0.1:41414"
	if len(os.Args) > 1 {
		address = os.Args[1]
	}
	if err := run(context.Background(), address); err != nil {
		log.Fatal(err)
	}
	fmt.Println("the agent has stored the event")
}

func run(ctx context.Context, address string) error {
	client, err := rpcclient.NewAvro(address)
	if err != nil {
		return err
	}
	defer client.Close()

	return client.Append(ctx, event.NewText("hello, Flume", map[string]string{"app": "hello"}))
}
