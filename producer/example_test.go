package producer_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

// connect starts an agent and a client for an example.
func connect() (agent *testserver.Server, client rpcclient.RpcClient, stop func()) {
	agent, err := testserver.Listen()
	if err != nil {
		log.Fatal(err)
	}
	if client, err = rpcclient.NewAvro(agent.Addr()); err != nil {
		log.Fatal(err)
	}
	return agent, client, func() {
		_ = client.Close()
		agent.Close()
	}
}

func Example() {
	agent, client, stop := connect()
	defer stop()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()

	p := producer.New(client, producer.Config{})
	for _, line := range []string{"one", "two"} {
		if err := p.Send(ctx, event.NewText(line, nil)); err != nil {
			fmt.Println(err)
		}
	}
	if err := p.Close(ctx); err != nil {
		fmt.Println(err)
	}

	for _, e := range agent.Events() {
		fmt.Println(string(e.Body))
	}
	// Output:
	// one
	// two
}

func ExampleProducer_TrySend() {
	agent, client, stop := connect()
	defer stop()
	agent.Inject(testserver.Hang)

	p := producer.New(client, producer.Config{MaxEvents: 2})
	for range 3 {
		fmt.Println(p.TrySend(event.NewText("click", nil)))
	}

	agent.Clear()
	fmt.Println(p.Close(context.Background()), p.Stats().Stored, p.Stats().Refused)
	// Output:
	// <nil>
	// <nil>
	// producer: buffer full
	// <nil> 2 1
}

func ExampleProducer_SendFunc() {
	_, client, stop := connect()
	defer stop()
	ctx := context.Background()
	p := producer.New(client, producer.Config{})

	err := p.SendFunc(ctx, event.NewText("order 17", nil), func(err error) {
		fmt.Println("stored:", err == nil)
	})
	if err := errors.Join(err, p.Close(ctx)); err != nil {
		fmt.Println(err)
	}
	// Output: stored: true
}

func ExampleProducer_Flush() {
	agent, client, stop := connect()
	defer stop()
	ctx := context.Background()
	p := producer.New(client, producer.Config{Linger: time.Minute})

	if err := p.Send(ctx, event.NewText("checkpoint", nil)); err != nil {
		fmt.Println(err)
	}
	fmt.Println(p.Flush(ctx), len(agent.Events()))
	fmt.Println(p.Close(ctx))
	// Output:
	// <nil> 1
	// <nil>
}

func ExampleProducer_Close() {
	agent, client, stop := connect()
	defer stop()
	agent.Inject(testserver.Hang)
	p := producer.New(client, producer.Config{})
	if err := p.TrySend(event.NewText("last words", nil)); err != nil {
		fmt.Println(err)
	}

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	var unsent *producer.UnsentError
	if errors.As(p.Close(ctx), &unsent) {
		for _, e := range unsent.Events {
			fmt.Println("not sent:", string(e.Body))
		}
	}
	// Output: not sent: last words
}

// With a spool, events outlast both an outage and the program.
func ExampleOpen() {
	agent, client, stop := connect()
	defer stop()
	dir, err := os.MkdirTemp("", "spool") // a real program uses the same directory each time
	if err != nil {
		fmt.Println(err)
		return
	}
	defer func() { _ = os.RemoveAll(dir) }()

	run := func(line string, patience time.Duration) error {
		p, err := producer.Open(client, producer.Config{SpoolDir: dir})
		if err != nil {
			return err
		}
		err = p.Send(context.Background(), event.NewText(line, nil))
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		return errors.Join(err, p.Close(ctx))
	}

	agent.Stop()
	fmt.Println(run("sent during the outage", 0))
	if err := agent.Start(); err != nil {
		fmt.Println(err)
	}
	fmt.Println(run("sent by the next run", time.Minute))
	for _, e := range agent.Events() {
		fmt.Println(string(e.Body))
	}
	// Output:
	// <nil>
	// <nil>
	// sent during the outage
	// sent by the next run
}

func ExampleTracker() {
	client, err := rpcclient.NewAvro("127.0.0.1:41414", rpcclient.WithDialer(new(testserver.Network).Dial))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	p := producer.New(client, producer.Config{})

	lines := p.NewTracker()
	if err := lines.TrySend(event.NewText("the last line", nil)); err != nil {
		fmt.Println(err)
	}

	// The program is about to end, and no agent is listening.
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	if p.Sync(ctx) != nil {
		for _, e := range lines.TakeUnsaved() {
			fmt.Printf("not sent: %s\n", e.Body)
		}
	}
	_ = p.Close(ctx)
	// Output: not sent: the last line
}
