package producer

import (
	"fmt"
	"runtime/debug"
)

// guard runs the program's own code, and returns an error if that panics. The
// panic would otherwise end the process, and every buffered event with it.
func (p *Producer) guard(name string, run func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("producer: panic in %s: %v", name, value)
			p.log.Error("the producer recovered from a panic", "in", name, "panic", value, "stack", string(debug.Stack()))
		}
	}()
	run()
	return nil
}

// report tells the callback of one event its outcome.
func (p *Producer) report(done func(error), outcome error) {
	_ = p.guard("the callback of SendFunc", func() { done(outcome) })
}

func appendCallbacks(callbacks []func(error), records []record) []func(error) {
	for i := range records {
		if done := records[i].done; done != nil {
			callbacks = append(callbacks, done)
		}
	}
	return callbacks
}
