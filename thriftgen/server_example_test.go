package thriftgen_test

import (
	"context"
	"fmt"
	"log"

	"github.com/apache/thrift/lib/go/thrift"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/thriftgen"
)

// A printer implements [thriftgen.ThriftSourceProtocol].
type printer struct{}

func (p printer) Append(ctx context.Context, e *thriftgen.ThriftFlumeEvent) (thriftgen.Status, error) {
	return p.AppendBatch(ctx, []*thriftgen.ThriftFlumeEvent{e})
}

func (printer) AppendBatch(_ context.Context, events []*thriftgen.ThriftFlumeEvent) (thriftgen.Status, error) {
	for _, e := range events {
		fmt.Printf("%s from %s\n", e.Body, e.Headers["host"])
	}
	return thriftgen.Status_OK, nil
}

// A server made of the generated processor and the Thrift library, with Flume's framed
// transport and compact protocol. Package rpcserver is faster, and bounds its memory.
func ExampleNewThriftSourceProtocolProcessor() {
	socket, err := thrift.NewTServerSocket("127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := thrift.NewTSimpleServer4(thriftgen.NewThriftSourceProtocolProcessor(printer{}), socket,
		thrift.NewTFramedTransportFactoryConf(thrift.NewTTransportFactory(), nil), thrift.NewTCompactProtocolFactoryConf(nil))
	if err := server.Listen(); err != nil {
		log.Fatal(err)
	}
	client, err := rpcclient.NewThrift(socket.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = server.Serve() }() // until Stop

	fmt.Println(client.Append(context.Background(), event.NewText("hello", map[string]string{"host": "web-1"})))
	fmt.Println(client.Close(), server.Stop())
	// Output:
	// hello from web-1
	// <nil>
	// <nil> <nil>
}
