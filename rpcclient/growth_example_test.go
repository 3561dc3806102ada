package rpcclient_test

import (
	"context"
	"fmt"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

// A program that reads from a backlog asks how much to take each time. The answer grows
// while a Millrace agent keeps up, so that a long link stays full and the order holds.
func ExampleNextBatchSize() {
	agent, err := testserver.Listen(testserver.WithBatchLimit(5000))
	if err != nil {
		panic(err)
	}
	defer agent.Close()
	client, err := rpcclient.NewAvro(agent.Addr())
	if err != nil {
		panic(err)
	}
	defer client.Close()

	for backlog := make([]event.Event, 20_000); len(backlog) > 0; {
		n := min(rpcclient.NextBatchSize(client), len(backlog))
		if err := client.AppendBatch(context.Background(), backlog[:n]); err != nil {
			panic(err)
		}
		backlog = backlog[n:]
	}
	fmt.Println("stored:", len(agent.Events()), "grown:", len(agent.Calls()) < 20_000/client.BatchSize())
	// Output: stored: 20000 grown: true
}
