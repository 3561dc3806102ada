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
