package testserver_test

import (
	"context"
	"errors"
	"fmt"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func Example() {
	s, err := testserver.Listen() // in a test: s := testserver.New(t)
	if err != nil {
		panic(err)
	}
	defer s.Close()
	client, err := rpcclient.New(s.Properties())
	if err != nil {
		panic(err)
	}
	defer func() { _ = client.Close() }()

	s.InjectNext(1, testserver.Reject)
	for _, body := range []string{"first", "second"} {
		err := client.Append(context.Background(), event.NewText(body, nil))
		fmt.Println(body, "rejected:", errors.Is(err, rpcclient.ErrRejected))
	}
	for _, e := range s.Events() {
		fmt.Println("stored:", string(e.Body))
	}
	// Output:
	// first rejected: true
	// second rejected: false
	// stored: second
}

// A strict server fails the settings that a Java agent would fail in production.
func ExampleWithTransactionCapacity() {
	s, err := testserver.Listen(testserver.WithAvro(), testserver.WithTransactionCapacity(100))
	if err != nil {
		panic(err)
	}
	defer s.Close()
	for _, setting := range [][2]string{{"batch-size", "100"}, {"batch-size", "500"}, {"transport", "thrift"}, {"compression-type", "deflate"}} {
		props := s.Properties()
		props[setting[0]] = setting[1]
		client, err := rpcclient.New(props)
		if err != nil {
			panic(err)
		}
		fmt.Println(setting, "works:", client.AppendBatch(context.Background(), make([]event.Event, 500)) == nil)
		_ = client.Close()
	}
	// Output:
	// [batch-size 100] works: true
	// [batch-size 500] works: false
	// [transport thrift] works: false
	// [compression-type deflate] works: false
}

// Each kind of refusal that a Millrace agent gives has a fault.
func Example_refusals() {
	s, err := testserver.Listen()
	if err != nil {
		panic(err)
	}
	defer s.Close()
	client, err := rpcclient.New(s.Properties())
	if err != nil {
		panic(err)
	}
	defer func() { _ = client.Close() }()

	for _, fault := range []testserver.Fault{testserver.Busy, testserver.NeverFits, testserver.Forbid} {
		s.Inject(fault)
		switch err := client.Append(context.Background(), event.NewText("hello", nil)); {
		case errors.Is(err, rpcclient.ErrBusy):
			fmt.Println("try again later")
		case rpcclient.NeverFits(err):
			fmt.Println("give up this event")
		case errors.Is(err, rpcclient.ErrForbidden):
			fmt.Println("keep the event, and fix the credentials")
		}
	}
	// Output:
	// try again later
	// give up this event
	// keep the event, and fix the credentials
}
