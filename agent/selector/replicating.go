package selector

import (
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

const replicatingHelp = "Puts every event in every channel of the source. This is the default."

type replicating struct {
	optional []string
	route    component.Route
}

func newReplicating() component.ChannelSelector { return &replicating{} }

func (r *replicating) Keys() []config.Key {
	return []config.Key{
		config.List(&r.optional, "optional", "Channels that get an event only if they have free capacity. The source never waits for them."),
	}
}

func (r *replicating) Configure(setup *component.Setup) (err error) {
	if r.route.Optional, err = positions(setup.Members, "optional", r.optional); err != nil {
		return err
	}
	for position := range setup.Members {
		if !slices.Contains(r.route.Optional, position) {
			r.route.Required = append(r.route.Required, position)
		}
	}
	if len(r.route.Required) == 0 && len(r.route.Optional) > 0 {
		setup.Warn("optional", "every channel is optional, so an acknowledged event may be in no channel")
	}
	return nil
}

func (r *replicating) Requires(position int) bool { return slices.Contains(r.route.Required, position) }

func (r *replicating) Select(*event.Event) *component.Route { return &r.route }
