package loader

import (
	"path/filepath"
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/storage"
	"example.com/millrace/internal/ownlog"
)

// agent builds the flow that s describes.
func (l *loader) agent(s *section) *Plan {
	l.differ(s.prefix, differsInReload)
	for _, part := range l.roster(s, filterRole).sections {
		if node := build(l, part, filterRole, filterTypes, l.setup(filterRole, part.name)); node.Type != "" {
			l.filters[part.name] = node.Component
		}
	}
	sources, channels := l.roster(s, sourceRole), l.roster(s, channelRole)
	sinks, groups := l.roster(s, sinkRole), l.roster(s, groupRole)
	for _, part := range slices.Concat(sources.sections, channels.sections, sinks.sections, groups.sections) {
		part.filtered = true
	}
	l.reportStrays(s, map[*role]roster{sourceRole: sources, channelRole: channels, sinkRole: sinks, groupRole: groups})
	if len(channels.sections) == 0 {
		l.fail(channels.at, "the agent has no channel")
	}
	if len(sources.sections)+len(sinks.sections) == 0 {
		l.fail(sources.at, "the agent has neither a source nor a sink")
	}

	f := &flow{loader: l, channels: channels, junctions: map[string]*junction{}, leftOut: map[string]bool{}}
	for _, part := range channels.sections {
		node := build(l, part, channelRole, l.opts.Registry.Channels, l.setup(channelRole, part.name))
		f.junctions[part.name] = &junction{Channel: &node, flumeTransactionCapacity: part.flumeTransactionCapacity}
	}
	plan := &Plan{Agent: l.opts.Agent, StateDir: l.stateDir, defaultSelector: l.opts.Registry.ChannelSelectors.DefaultName()}
	for _, part := range sources.sections {
		plan.Sources = append(plan.Sources, f.source(part))
	}
	plan.Groups = f.groups(groups, sinks)
	plan.Channels = f.channelsInUse()
	f.checkClaims()
	l.checkDefines()
	l.noteHarmlessKeys()
	f.inspect(plan, sinks)
	plan.Differences = slices.DeleteFunc(distinct(l.differences), func(d Difference) bool { return f.leftOut[d.Key] })
	slices.SortStableFunc(plan.Differences, func(a, b Difference) int { return a.rank() - b.rank() })
	plan.probers = slices.DeleteFunc(l.probers, func(p prober) bool { return f.leftOut[p.key] })
	return plan
}

func (l *loader) setup(r *role, name string) component.Setup {
	log := ownlog.NewLimited(l.opts.Logger).With(strings.ReplaceAll(r.noun, " ", ""), name)
	return component.Setup{
		Name:       name,
		Log:        log,
		Health:     component.NewHealth(log),
		Goroutines: new(component.Goroutines),
		Counters:   new(component.Counters),
		StateDir:   storage.ComponentDir(l.stateDir, r.list, name),
	}
}

// A flow joins sources and sinks to their channels.
type flow struct {
	*loader
	channels  roster
	junctions map[string]*junction
	// loose is whether a source or a sink has failed to find its channel. An idle
	// channel is then only a symptom.
	loose bool
	// leftOut has the prefixes of the channels that nothing uses.
	leftOut map[string]bool
}

// A junction is a channel and what is joined to it.
type junction struct {
	*Channel
	fed       bool
	firstSink *Sink
	// flumeTransactionCapacity is 0 if Flume has no such limit.
	flumeTransactionCapacity int
}

func (f *flow) source(s *section) *Source {
	fingerprint, setup := f.fingerprint(s), f.setup(sourceRole, s.name)
	wiring := f.names(s, "channels", "the names of the channels to feed")
	source := &Source{Channels: f.refer(wiring, f.channels, channelRole), Interceptors: f.interceptors(s, setup)}

	f.loose = f.loose || source.Channels == nil

	// The written names keep one wrong name from being reported again by the selector.
	selector, selectorSetup := s.below("selector", f.report), setup
	selectorSetup.Members, selectorSetup.StateDir = distinct(wiring.names), filepath.Join(setup.StateDir, "selector")
	if len(source.Channels) > 0 {
		source.Selector = build(f.loader, selector, selectorRole, f.opts.Registry.ChannelSelectors, selectorSetup)
	}

	source.Node = build(f.loader, s, sourceRole, f.opts.Registry.Sources, setup)
	source.Fingerprint = fingerprint
	for _, name := range source.Channels {
		f.junctions[name].fed = true
		f.warnOfBatchSize(s, source, f.junctions[name].Channel)
		f.noteBatchSize(s, f.junctions[name])
	}
	return source
}

// interceptors share their source's counters, where the metrics show them.
func (f *flow) interceptors(s *section, source component.Setup) (chain []Node[component.Interceptor]) {
	ro := f.roster(s, interceptorRole)
	nodes := make(map[string]Node[component.Interceptor], len(ro.sections))
	for _, part := range ro.sections {
		nodes[part.name] = build(f.loader, part, interceptorRole, f.opts.Registry.Interceptors, component.Setup{
			Name: part.name, Log: source.Log.With("interceptor", part.name), Counters: source.Counters,
			Health: source.Health, Goroutines: source.Goroutines,
			StateDir: storage.ComponentDir(source.StateDir, interceptorRole.list, part.name),
		})
	}
	for _, name := range ro.names { // one that is listed twice runs twice
		chain = append(chain, nodes[name])
	}
	return chain
}

func (f *flow) warnOfBatchSize(s *section, source *Source, channel *Channel) {
	batcher, ok := source.Component.(component.Batcher)
	if !ok || source.Type == "" || channel.Type == "" {
		return
	}
	capacity := channel.Component.Fill().Capacity
	if capacity == 0 || int64(batcher.BatchSize()) <= capacity {
		return
	}
	at := s.anchor
	for _, e := range s.entries {
		if strings.EqualFold(strings.ReplaceAll(e.rest, "-", ""), "batchSize") {
			at = e.setting
		}
	}
	f.warn(at, "the batch size is above the capacity of the channel %s, so batches will be split", clip(channel.Name))
}

func (f *flow) sink(s *section) *Sink {
	fingerprint := f.fingerprint(s)
	wiring := f.names(s, "channel", "the name of the channel to drain")
	sink := &Sink{Node: build(f.loader, s, sinkRole, f.opts.Registry.Sinks, f.setup(sinkRole, s.name))}
	sink.Fingerprint = fingerprint
	if len(wiring.names) > 1 {
		f.fail(wiring.at, "a sink drains one channel; add a sink for each of the others")
	}
	for _, name := range f.refer(wiring, f.channels, channelRole) {
		sink.Channel = name
		f.noteBatchSize(s, f.junctions[name])
		if j := f.junctions[name]; j.firstSink == nil {
			j.firstSink = sink
		}
	}
	f.loose = f.loose || sink.Channel == ""
	s.anchor = wiring.at
	return sink
}

// groups builds every sink, in a group that the file declares or in its own.
func (f *flow) groups(declared, sinks roster) (groups []*Group) {
	byName := make(map[string]*Sink, len(sinks.sections))
	for _, s := range sinks.sections {
		byName[s.name] = f.sink(s)
	}
	groupOf := map[string]string{}
	for _, s := range declared.sections {
		fingerprint, setup := f.fingerprint(s), f.setup(groupRole, s.name)
		members, group := f.names(s, "sinks", "the names of the group's sinks"), new(Group)
		setup.Members = f.refer(members, sinks, sinkRole)
		for _, name := range setup.Members {
			if other, taken := groupOf[name]; taken {
				f.fail(members.at, "the sink %s is already in the group %s", clip(name), clip(other))
			}
			groupOf[name] = s.name
			group.Sinks = append(group.Sinks, byName[name])
		}
		processor := s.below("processor", f.report)
		f.bind(s)
		if !slices.ContainsFunc(processor.entries, func(e entry) bool { return strings.EqualFold(e.rest, "type") }) {
			f.differ(s.prefix, differsInGroup)
		}
		if len(group.Sinks) > 0 {
			group.Node = build(f.loader, processor, processorRole, f.opts.Registry.SinkProcessors, setup)
			group.Fingerprint = fingerprint
			groups = append(groups, group)
		}
	}
	for _, s := range sinks.sections {
		sink := byName[s.name]
		f.warnOfSharing(s, sink, groupOf)
		if _, grouped := groupOf[s.name]; !grouped {
			setup := component.Setup{Log: sink.Log, Counters: new(component.Counters), Goroutines: new(component.Goroutines), StateDir: sink.StateDir, Members: []string{s.name}}
			node := build(f.loader, s.child("processor", nil), processorRole, f.opts.Registry.SinkProcessors, setup)
			groups = append(groups, &Group{Node: node, Sinks: []*Sink{sink}})
		}
	}
	return groups
}

// warnOfSharing points out unlike sinks on one channel, which are usually meant
// to get a copy each.
func (f *flow) warnOfSharing(s *section, sink *Sink, groupOf map[string]string) {
	if sink.Channel == "" || sink.Type == "" {
		return
	}
	first := f.junctions[sink.Channel].firstSink
	together := groupOf[sink.Name] != "" && groupOf[sink.Name] == groupOf[first.Name]
	if first.Type != "" && first.Type != sink.Type && !together {
		f.warn(s.anchor, "%s and %s share the events of %s, each going to only one; for two copies, give each sink a channel",
			clip(first.Name), clip(sink.Name), clip(sink.Channel))
	}
}

func (f *flow) channelsInUse() (channels []*Channel) {
	if f.loose {
		return nil
	}
	for _, s := range f.channels.sections {
		j := f.junctions[s.name]
		if !j.fed && j.firstSink == nil {
			f.warn(s.anchor, "no source or sink uses the channel %s, so it is left out", clip(s.name))
			f.leftOut[s.prefix] = true
			continue
		}
		if _, limited := j.Component.(component.Reserver); limited && j.firstSink == nil {
			f.warn(s.anchor, "no sink drains the channel %s, so it will fill up", clip(s.name))
		}
		channels = append(channels, j.Channel)
	}
	return channels
}
