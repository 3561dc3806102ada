package thriftgen_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"github.com/apache/thrift/lib/go/thrift"

	"example.com/millrace/event"
	"example.com/millrace/rpcserver"
	"example.com/millrace/thriftgen"
)

// The generated client calls the bundled ThriftSourceProtocol server, as a client
// in any language can.
func Example_thriftSourceProtocolServer() {
	server := &rpcserver.Server{Handler: rpcserver.HandlerFunc(func(_ context.Context, events []event.Event) error {
		fmt.Println("received", string(events[0].Body))
		return nil
	})}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }() // until Shutdown

	transport := thrift.NewTFramedTransportConf(thrift.NewTSocketConf(listener.Addr().String(), nil), nil)
	if err := transport.Open(); err != nil {
		log.Fatal(err)
	}
	client := thriftgen.NewThriftSourceProtocolClientFactory(transport, thrift.NewTCompactProtocolFactoryConf(nil))

	ctx := context.Background()
	fmt.Println(client.Append(ctx, &thriftgen.ThriftFlumeEvent{Headers: map[string]string{}, Body: []byte("hello")}))
	fmt.Println(transport.Close(), server.Shutdown(ctx))
	// Output:
	// received hello
	// OK <nil>
	// <nil> <nil>
}
