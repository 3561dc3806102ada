package rpcclient_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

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

func ExampleNew_routingByKey() {
	a, b := startAgent(), startAgent()
	defer a.Close()
	defer b.Close()

	client, err := rpcclient.New(rpcclient.Properties{
		"client.type":   "default_loadbalance",
		"hosts":         "a b",
		"hosts.a":       a.Addr(),
		"hosts.b":       b.Addr(),
		"host-selector": "hash",
		"hash-header":   "order",
	}, quietly)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	events := []event.Event{
		event.NewText("1 created", map[string]string{"order": "1"}),
		event.NewText("2 created", map[string]string{"order": "2"}),
		event.NewText("1 paid", map[string]string{"order": "1"}),
	}
	b.InjectNext(1, testserver.Reject) // its channel is full for a moment
	var failure *rpcclient.DeliveryError
	if errors.As(client.AppendBatch(context.Background(), events), &failure) {
		fmt.Printf("%q\n", failure.Outcomes)
		fmt.Println(client.AppendBatch(context.Background(), failure.Remaining(events)))
	}
	for _, e := range b.Events() {
		fmt.Println("b has", string(e.Body))
	}
	// Output:
	// ["not stored" "stored" "not stored"]
	// <nil>
	// b has 1 created
	// b has 1 paid
}

func ExampleSetHosts() {
	old, next := startAgent(), startAgent()
	defer old.Close()
	defer next.Close()

	client, err := rpcclient.New(rpcclient.Properties{"client.type": "default_loadbalance", "hosts": old.Addr()})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	fmt.Println(rpcclient.SetHosts(client, next.Addr()))
	err = client.Append(context.Background(), event.NewText("hello", nil))
	fmt.Println(err, len(old.Events()), len(next.Events()))
	// Output:
	// <nil>
	// <nil> 0 1
}

// A registry stands in for a service registry, such as Consul or etcd.
type registry struct {
	first   []string
	changes chan []string
	applied chan struct{}
}

func (r registry) LookupHost(context.Context, string) ([]string, error) { return r.first, nil }

func (r registry) WatchHost(ctx context.Context, _ string, update func(addresses []string)) error {
	for {
		select {
		case addresses := <-r.changes:
			update(addresses)
			r.applied <- struct{}{}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func ExampleWatchingResolver() {
	old, next := startAgent(), startAgent()
	defer old.Close()
	defer next.Close()
	services := registry{first: []string{old.Addr()}, changes: make(chan []string), applied: make(chan struct{})}

	// The registry's addresses have ports, so the name needs none.
	client, err := rpcclient.New(rpcclient.Properties{"client.type": "default_loadbalance", "hosts": "dns:///collectors"},
		rpcclient.WithResolver(services))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	fmt.Println(client.Append(context.Background(), event.NewText("before", nil)))
	services.changes <- []string{next.Addr()}
	<-services.applied
	fmt.Println(client.Append(context.Background(), event.NewText("after", nil)))
	fmt.Println(len(old.Events()), len(next.Events()))
	// Output:
	// <nil>
	// <nil>
	// 1 1
}

func ExampleWithHooks() {
	agent := startAgent()
	defer agent.Close()

	type requestID struct{}
	metrics := rpcclient.Hooks{OnAttempt: func(a rpcclient.Attempt) { fmt.Println("sent", a.Bytes, "bytes") }}
	tracing := rpcclient.Hooks{OnAttemptContext: func(ctx context.Context, a rpcclient.Attempt) {
		fmt.Println("for request", ctx.Value(requestID{}), "after", a.Retries, "retries")
	}}
	client, err := rpcclient.NewAvro(agent.Addr(), rpcclient.WithHooks(metrics), rpcclient.WithHooks(tracing))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	fmt.Println(client.Append(context.WithValue(context.Background(), requestID{}, 42), event.NewText("hello", nil)))
	// Output:
	// sent 5 bytes
	// for request 42 after 0 retries
	// <nil>
}

func ExampleStatsOf() {
	var regions []rpcclient.RpcClient
	for _, name := range []string{"east", "west"} {
		region, err := rpcclient.New(rpcclient.Properties{
			"client.type": "default_loadbalance",
			"hosts":       name + "-1.example:41414 " + name + "-2.example:41414",
		}, rpcclient.WithName(name))
		if err != nil {
			log.Fatal(err)
		}
		regions = append(regions, region)
	}
	client, err := rpcclient.NewFailover(regions, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	for _, region := range rpcclient.StatsOf(client).Nested {
		for _, host := range region.Hosts {
			fmt.Println(region.Name, host.Host, host.State)
		}
	}
	// Output:
	// east east-1.example:41414 up
	// east east-2.example:41414 up
	// west west-1.example:41414 up
	// west west-2.example:41414 up
}

func ExampleWithBatchSize() {
	client, err := rpcclient.NewAvro("collector.example:41414",
		rpcclient.WithBatchSize(500), rpcclient.WithConnectTimeout(time.Second), rpcclient.WithRequestTimeout(5*time.Second))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	fmt.Println(client.BatchSize())
	// Output: 500
}

func ExamplePropertiesFromEnv() {
	_ = os.Setenv("AUDIT_FLUME_CLIENT_TYPE", "default_failover") // as a deployment would
	_ = os.Setenv("AUDIT_FLUME_HOSTS", "a.example:41414,b.example:41414")

	props := rpcclient.Properties{"hosts": "localhost:41414", "request-timeout": "5s"}
	maps.Copy(props, rpcclient.PropertiesFromEnv("AUDIT_FLUME"))
	fmt.Println(props)
	// Output: map[client.type:default_failover hosts:a.example:41414,b.example:41414 request-timeout:5s]
}
