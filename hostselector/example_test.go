package hostselector_test

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"

	"example.com/millrace/event"
	"example.com/millrace/hostselector"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

// nearestFirst has the distance to each host, by name.
type nearestFirst map[string]int

func (distance nearestFirst) OrderHosts(usable []hostselector.HostInfo) {
	slices.SortStableFunc(usable, func(a, b hostselector.HostInfo) int { return cmp.Compare(distance[a.Name], distance[b.Name]) })
}

// A custom HostSelector only puts hosts in order. The client tries the next one
// after a failure, and leaves out those that are backing off.
func ExampleHostSelector() {
	agent, err := testserver.Listen() // stands in for both agents
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close()

	client, err := rpcclient.New(rpcclient.Properties{
		"client.type": "default_loadbalance",
		"hosts":       "far near",
		"hosts.far":   agent.Addr(),
		"hosts.near":  agent.Addr(),
	}, rpcclient.WithHostSelector(nearestFirst{"far": 90, "near": 2}))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	fmt.Println(client.Append(context.Background(), event.NewText("hello", nil)))
	for _, host := range rpcclient.StatsOf(client).Hosts {
		fmt.Println(host.Host.Name, host.Events)
	}
	// Output:
	// <nil>
	// far 0
	// near 1
}
