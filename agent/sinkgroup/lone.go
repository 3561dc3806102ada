package sinkgroup

import (
	"fmt"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

const loneHelp = "Drives exactly one sink. Every sink outside a group has this processor."

type lone struct{ component.NoKeys }

func newLone() component.SinkProcessor { return lone{} }

func (lone) Configure(setup *component.Setup) error {
	if len(setup.Members) > 1 {
		return &config.ConfigError{
			Key: "type", Value: "default", Want: "failover or load_balance",
			Err: fmt.Errorf("this processor drives one sink, and the group has %d", len(setup.Members)),
		}
	}
	return nil
}

func (lone) Process(turn func(sink int) error) error { return turn(0) }
