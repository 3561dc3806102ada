package source

import (
	"context"

	"example.com/millrace/agent/component"
)

var embeddedType = component.Type[component.Source]{
	Name:    "embedded",
	Aliases: []string{"org.apache.flume.agent.embedded.EmbeddedSource"},
	Help: "Receives nothing by itself. A Go program that runs the agent puts events through this source, " +
		"so that they pass its interceptors and its selector. Flume has this source only inside its embedded agent.",
	New: func() component.Source { return embedded{} },
}

type embedded struct{ component.NoKeys }

func (embedded) Open(context.Context) error  { return nil }
func (embedded) Close(context.Context) error { return nil }

func (embedded) Run(ctx context.Context, _ component.Output) error {
	<-ctx.Done()
	return nil
}
