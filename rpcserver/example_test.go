package rpcserver_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/rpcserver"
)

func ExampleServer() {
	server := &rpcserver.Server{Handler: rpcserver.HandlerFunc(func(ctx context.Context, events []event.Event) error {
		peer, _ := rpcserver.PeerFromContext(ctx)
		for _, e := range events {
			fmt.Printf("%s: %s\n", peer.Protocol, e.Body)
		}
		return nil
	})}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }() // until Shutdown

	ctx := context.Background()
	client, err := rpcclient.NewThrift(listener.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = client.Close() }()
	fmt.Println(client.Append(ctx, event.NewText("hello", nil)))
	fmt.Println(server.Shutdown(ctx))
	// Output:
	// Thrift compact: hello
	// <nil>
	// <nil>
}

// A handler with no space refuses the whole call, and the sender tries again.
func ExampleErrBusy() {
	queue := make(chan []event.Event, 1)
	handler := rpcserver.HandlerFunc(func(_ context.Context, events []event.Event) error {
		select {
		case queue <- events:
			return nil
		default:
			return rpcserver.ErrBusy
		}
	})
	for range 2 {
		fmt.Println(handler.HandleEvents(context.Background(), []event.Event{{}}))
	}
	// Output:
	// <nil>
	// rpcserver: busy
}
