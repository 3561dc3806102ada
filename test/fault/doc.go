// Package fault holds the test that sends numbered events through every
// kind of client while servers and connections fail at random, and hosts change. It
// checks that no acknowledged event is lost, and that each key keeps its order.
//
// By default it runs each kind of client on one transport. With -events it runs
// every combination:
//
//	go test ./test/fault -v -timeout 1h -events 100000000 -seed 1
//
// The seed fixes the faults, the batch sizes and the deadlines, but not how the
// goroutines interleave.
package fault
