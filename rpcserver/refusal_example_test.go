package rpcserver_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/rpcserver"
)

// serveLocally starts server, and returns a client of it and a function that stops both.
func serveLocally(server *rpcserver.Server) (client rpcclient.RpcClient, stop func()) {
	server.Logger = slog.New(slog.DiscardHandler)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }() // until Shutdown
	client, err = rpcclient.NewAvro(listener.Addr().String(), rpcclient.WithLogger(server.Logger))
	if err != nil {
		log.Fatal(err)
	}
	return client, func() { _ = errors.Join(client.Close(), server.Shutdown(context.Background())) }
}

func storeNothing(context.Context, []event.Event) error { return nil }

// The handler refuses any call that holds a bad event. The client splits its batch, so
// the events before that one are stored, and the sender learns which it is and why.
func ExampleWithReason() {
	client, stop := serveLocally(&rpcserver.Server{Handler: rpcserver.HandlerFunc(func(_ context.Context, events []event.Event) error {
		for _, e := range events {
			if len(e.Body) > 5 {
				return rpcserver.WithReason(rpcserver.ErrNeverFits, "a body may have 5 bytes")
			}
		}
		return nil
	})})
	defer stop()

	events := []event.Event{event.NewText("one", nil), event.NewText("two", nil), event.NewText("far too long", nil)}
	err := client.AppendBatch(context.Background(), events)
	var failure *rpcclient.DeliveryError
	if rpcclient.NeverFits(err) && errors.As(err, &failure) {
		fmt.Printf("%q: %s\n", events[failure.Delivered].Body, rpcclient.Reason(err))
	}
	// Output: "far too long": a body may have 5 bytes
}

// Each connection is checked once, and lasts an hour at most, so a sender whose
// certificate has expired or been removed from the list stops within that time.
func ExampleServer_authorize() {
	allowed := map[string]bool{"billing": true}
	client, stop := serveLocally(&rpcserver.Server{
		Handler: rpcserver.HandlerFunc(storeNothing),
		Limits:  rpcserver.Limits{ConnectionAge: time.Hour},
		// A TLSConfig that demands client certificates goes here too.
		Authorize: func(_ context.Context, peer rpcserver.Peer) error {
			if peer.TLS != nil && len(peer.TLS.VerifiedChains) > 0 && allowed[peer.TLS.VerifiedChains[0][0].Subject.CommonName] {
				return nil
			}
			return rpcserver.WithReason(rpcserver.ErrForbidden, "ask the platform team for a certificate")
		},
	})
	defer stop()

	err := client.Append(context.Background(), event.NewText("hello", nil))
	fmt.Println(errors.Is(err, rpcclient.ErrForbidden), rpcclient.Reason(err))
	// Output: true ask the platform team for a certificate
}

// A server states the largest call that it wants, and a client with no batch-size follows
// that from its second call on. A limit above 100 is approached by doubling.
func ExampleLimits_batchEvents() {
	client, stop := serveLocally(&rpcserver.Server{
		Limits: rpcserver.Limits{BatchEvents: 50},
		Handler: rpcserver.HandlerFunc(func(_ context.Context, events []event.Event) error {
			fmt.Println(len(events))
			return nil
		}),
	})
	defer stop()

	if err := client.AppendBatch(context.Background(), make([]event.Event, 250)); err != nil {
		fmt.Println(err)
	}
	// Output:
	// 100
	// 50
	// 50
	// 50
}
