package rpcclient_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"slices"
	"strings"

	"example.com/millrace/event"
	"example.com/millrace/hostselector"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

// startAgent stands in for a Flume agent.
func startAgent() *testserver.Server {
	agent, err := testserver.Listen()
	if err != nil {
		log.Fatal(err)
	}
	return agent
}

var quietly = rpcclient.WithLogger(slog.New(slog.DiscardHandler))

func ExampleNewAvro() {
	agent := startAgent()
	defer agent.Close()

	client, err := rpcclient.NewAvro(agent.Addr())
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	err = client.Append(context.Background(), event.NewText("hello", map[string]string{"host": "web-1"}))
	fmt.Println(err, string(agent.Events()[0].Body))
	// Output: <nil> hello
}

func ExampleNew_failover() {
	primary, standby := startAgent(), startAgent()
	defer standby.Close()
	primary.Close()

	client, err := rpcclient.New(rpcclient.Properties{
		rpcclient.KeyClientType: "default_failover",
		rpcclient.KeyHosts:      primary.Addr() + " " + standby.Addr(),
	}, quietly)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	err = client.Append(context.Background(), event.NewText("hello", nil))
	fmt.Println(err, len(standby.Events()))
	// Output: <nil> 1
}

func ExampleDeliveryError() {
	agent := startAgent()
	defer agent.Close()
	agent.InjectNext(1, testserver.Fault{}) // the first chunk fits
	agent.InjectNext(1, testserver.Reject)  // and then the channel is full

	client, err := rpcclient.New(rpcclient.Properties{"hosts": agent.Addr(), "batch-size": "100"}, quietly)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	events := make([]event.Event, 250)
	err = client.AppendBatch(context.Background(), events)
	var failure *rpcclient.DeliveryError
	if errors.As(err, &failure) {
		fmt.Println(failure.Delivered, "stored; rejected:", errors.Is(err, rpcclient.ErrRejected))
		err = client.AppendBatch(context.Background(), events[failure.Delivered:])
	}
	fmt.Println(err, len(agent.Events()))
	// Output:
	// 100 stored; rejected: true
	// <nil> 250
}

func ExampleWithHostSelector() {
	east, west := startAgent(), startAgent()
	defer east.Close()
	defer west.Close()

	westFirst := hostselector.Func(func(usable []hostselector.HostInfo) {
		if i := slices.IndexFunc(usable, func(h hostselector.HostInfo) bool { return strings.HasPrefix(h.Name, "west") }); i > 0 {
			usable[0], usable[i] = usable[i], usable[0]
		}
	})
	client, err := rpcclient.New(rpcclient.Properties{
		"client.type": "default_loadbalance",
		"hosts":       "east1 west1",
		"hosts.east1": east.Addr(),
		"hosts.west1": west.Addr(),
	}, rpcclient.WithHostSelector(westFirst))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	err = client.Append(context.Background(), event.NewText("hello", nil))
	fmt.Println(err, len(east.Events()), len(west.Events()))
	// Output: <nil> 0 1
}
