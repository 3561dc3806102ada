package kerberos_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"example.com/millrace/contrib/kerberos"
	"example.com/millrace/contrib/kerberos/internal/fakekdc"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/rpcserver"
)

// A server that demands Kerberos, and a client of it.
func Example() {
	kdc := fakekdc.Start("shop", "flume/collector") // stands in for your KDC and keytabs
	defer kdc.Close()

	demandTicket, err := kerberos.NewServerAuthenticator(kerberos.Config{Principal: "flume/collector", Keytab: kdc.Keytab, Krb5Conf: kdc.Conf})
	if err != nil {
		panic(err)
	}
	server := &rpcserver.Server{
		Authenticator: demandTicket,
		Handler: rpcserver.HandlerFunc(func(ctx context.Context, events []event.Event) error {
			peer, _ := rpcserver.PeerFromContext(ctx)
			fmt.Printf("%s sent %q\n", peer.Identity, events[0].Body)
			return nil
		}),
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go server.Serve(listener) //nolint:errcheck // ErrServerClosed
	defer server.Close()

	showTicket, err := kerberos.NewClientAuthenticator(kerberos.Config{Principal: "shop", Keytab: kdc.Keytab, Krb5Conf: kdc.Conf}, "flume/collector")
	if err != nil {
		panic(err)
	}
	client, err := rpcclient.New(rpcclient.Properties{"hosts": listener.Addr().String(), "transport": "thrift"},
		rpcclient.WithAuthenticator(showTicket))
	if err != nil {
		panic(err)
	}
	defer client.Close()
	if err := client.Append(context.Background(), event.NewText("order 1041 paid", nil)); err != nil {
		panic(err)
	}
	// Output: shop@EXAMPLE.COM sent "order 1041 paid"
}

// The keys are those of Java's SecureRpcClientFactory, and work under any kind of client.
func ExampleNewClient() {
	client, err := kerberos.NewClient(rpcclient.Properties{
		"client.type":      "failover",
		"hosts":            "flume1.example.com:4141 flume2.example.com:4141",
		"client-principal": "shop/_HOST@EXAMPLE.COM",
		"client-keytab":    "/etc/security/shop.keytab",
		"server-principal": "flume/_HOST@EXAMPLE.COM",
	})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	if err := client.Append(context.Background(), event.NewText("order 1041 paid", nil)); err != nil {
		log.Print(err)
	}
}
