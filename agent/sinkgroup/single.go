package sinkgroup

import (
	"fmt"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

const singleHelp = "Runs exactly one sink. Every sink outside a group has this processor."

type single struct{ component.NoKeys }

func newSingle() component.SinkProcessor { return single{} }

func (single) Configure(setup *component.Setup) error {
	if len(setup.Members) > 1 {
		return &config.ConfigError{
			Key: "type", Value: "default", Want: "failover or load_balance",
			Err: fmt.Errorf("this processor runs one sink, and the group has %d", len(setup.Members)),
		}
	}
	return nil
}

func (single) Process(try func(sink int) error) error { return try(0) }
