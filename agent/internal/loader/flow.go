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
	l.noteDifference(s.prefix, differsInReload)
	for _, part := range l.components(s, filterRole).sections {
		if node := build(l, part, filterRole, filterTypes, l.setup(filterRole, part.name)); node.Type != "" {
			l.filters[part.name] = node.Component
		}
	}
	sources, channels := l.components(s, sourceRole), l.components(s, channelRole)
	sinks, groups := l.components(s, sinkRole), l.components(s, groupRole)
	for _, part := range slices.Concat(sources.sections, channels.sections, sinks.sections, groups.sections) {
		part.filtered = true
	}
	l.reportUnknownKeys(s, map[*role]componentList{sourceRole: sources, channelRole: channels, sinkRole: sinks, groupRole: groups})
	if len(channels.sections) == 0 {
		l.fail(channels.at, "the agent has no channel")
	}
	if len(sources.sections)+len(sinks.sections) == 0 {
		l.fail(sources.at, "the agent has neither a source nor a sink")
	}

	f := &flow{loader: l, channels: channels, uses: map[string]*channelUse{}, unused: map[string]bool{}}
	for _, part := range channels.sections {
		node := build(l, part, channelRole, l.opts.Registry.Channels, l.setup(channelRole, part.name))
		f.uses[part.name] = &channelUse{Channel: &node}
	}
	plan := &Plan{Agent: l.opts.Agent, StateDir: l.stateDir, defaultSelector: l.opts.Registry.ChannelSelectors.DefaultName()}
	for _, part := range sources.sections {
		plan.Sources = append(plan.Sources, f.source(part))
	}
	plan.Groups = f.groups(groups, sinks)
	plan.Channels = f.channelsInUse()
	f.checkClaims()
	f.warnOfLoops(plan.Sources)
	l.checkDefines()
	l.noteHarmlessKeys()
	f.inspect(plan)
	differences := distinct(slices.Concat(l.notRunByFlume, l.differences))
	plan.Differences = slices.DeleteFunc(differences, func(d Difference) bool { return f.unused[d.Key] })
	plan.Exposures = l.exposures
	plan.probers = slices.DeleteFunc(l.probers, func(p prober) bool { return f.unused[p.key] })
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

// A flow connects sources and sinks to their channels.
type flow struct {
	*loader
	channels componentList
	uses     map[string]*channelUse
	sinks    []*Sink
	// missingChannel is whether a source or a sink names a channel that does not exist. An
	// unused channel is then a result of that error, and gets no warning.
	missingChannel bool
	// unused has the prefixes of the channels that nothing uses.
	unused map[string]bool
}

// A channelUse is a channel and the sources and sinks that use it.
type channelUse struct {
	*Channel
	hasSource bool
	firstSink *Sink
}

func (f *flow) source(s *section) *Source {
	fingerprint, setup := f.fingerprint(s), f.setup(sourceRole, s.name)
	channelList := f.names(s, "channels", "the names of the channels to write to")
	source := &Source{Channels: f.resolveNames(channelList, f.channels, channelRole), Interceptors: f.interceptors(s, setup)}

	f.missingChannel = f.missingChannel || source.Channels == nil

	// The selector gets the names as written, so that it does not report a wrong name a second time.
	selector, selectorSetup := s.cutPrefix("selector", f.report), setup
	selectorSetup.Members, selectorSetup.StateDir = distinct(channelList.names), filepath.Join(setup.StateDir, "selector")
	if len(source.Channels) > 0 {
		source.Selector = build(f.loader, selector, selectorRole, f.opts.Registry.ChannelSelectors, selectorSetup)
	}

	source.Node = build(f.loader, s, sourceRole, f.opts.Registry.Sources, setup)
	source.Fingerprint = fingerprint
	for _, name := range source.Channels {
		f.uses[name].hasSource = true
		f.warnOfBatchSize(source, f.uses[name].Channel)
		f.noteBatchSize(s, f.uses[name].section)
	}
	return source
}

// interceptors builds a source's interceptors. They share its counters and health.
func (f *flow) interceptors(s *section, source component.Setup) (chain []Node[component.Interceptor]) {
	list := f.components(s, interceptorRole)
	nodes := make(map[string]Node[component.Interceptor], len(list.sections))
	for _, part := range list.sections {
		setup := source
		setup.Name, setup.Log = part.name, source.Log.With("interceptor", part.name)
		setup.StateDir = storage.ComponentDir(source.StateDir, interceptorRole.list, part.name)
		nodes[part.name] = build(f.loader, part, interceptorRole, f.opts.Registry.Interceptors, setup)
	}
	for _, name := range list.names { // an interceptor that is listed twice runs twice
		chain = append(chain, nodes[name])
	}
	return chain
}

// warnOfBatchSize warns only if the file sets the batch size.
func (f *flow) warnOfBatchSize(source *Source, channel *Channel) {
	batcher, ok := source.Component.(component.Batcher)
	if !ok || source.Type == "" || channel.Type == "" {
		return
	}
	capacity := channel.Component.Fill().Capacity
	if capacity == 0 || int64(batcher.BatchSize()) <= capacity {
		return
	}
	for _, e := range source.section.entries {
		if strings.EqualFold(strings.ReplaceAll(e.rest, "-", ""), "batchSize") {
			f.warn(e.setting, "the batch size is above the capacity of the channel %s, so batches will be split", shorten(channel.Name))
		}
	}
}

func (f *flow) sink(s *section) *Sink {
	fingerprint := f.fingerprint(s)
	channelList := f.names(s, "channel", "the name of the channel to read from")
	sink := &Sink{Node: build(f.loader, s, sinkRole, f.opts.Registry.Sinks, f.setup(sinkRole, s.name))}
	sink.Fingerprint = fingerprint
	if len(channelList.names) > 1 {
		f.fail(channelList.at, "a sink reads from only one channel; add a sink for each other channel")
	}
	for _, name := range f.resolveNames(channelList, f.channels, channelRole) {
		sink.Channel = name
		f.noteBatchSize(s, f.uses[name].section)
		if use := f.uses[name]; use.firstSink == nil {
			use.firstSink = sink
		}
	}
	f.missingChannel = f.missingChannel || sink.Channel == ""
	s.anchor = channelList.at
	return sink
}

// groups builds every sink, in a group that the file declares or in a group of its own.
func (f *flow) groups(declared, sinks componentList) (groups []*Group) {
	byName := make(map[string]*Sink, len(sinks.sections))
	for _, s := range sinks.sections {
		byName[s.name] = f.sink(s)
		f.sinks = append(f.sinks, byName[s.name])
	}
	groupOf := map[string]string{}
	for _, s := range declared.sections {
		fingerprint, setup := f.fingerprint(s), f.setup(groupRole, s.name)
		members, group := f.names(s, "sinks", "the names of the group's sinks"), new(Group)
		setup.Members = f.resolveNames(members, sinks, sinkRole)
		for _, name := range setup.Members {
			if other, taken := groupOf[name]; taken {
				f.fail(members.at, "the sink %s is already in the group %s", shorten(name), shorten(other))
			}
			groupOf[name] = s.name
			group.Sinks = append(group.Sinks, byName[name])
		}
		processor := s.cutPrefix("processor", f.report)
		f.configure(s, groupRole, component.NoKeys{}, setup) // reports the remaining keys as unknown
		if !slices.ContainsFunc(processor.entries, func(e entry) bool { return strings.EqualFold(e.rest, "type") }) {
			f.noteNotRunByFlume(s, differsInGroup)
		}
		if len(group.Sinks) > 0 {
			group.Node = build(f.loader, processor, processorRole, f.opts.Registry.SinkProcessors, setup)
			group.Fingerprint = fingerprint
			groups = append(groups, group)
		}
	}
	for _, sink := range f.sinks {
		f.warnOfSharing(sink, groupOf)
		if _, grouped := groupOf[sink.Name]; !grouped {
			setup := component.Setup{Log: sink.Log, Counters: new(component.Counters), Goroutines: new(component.Goroutines), StateDir: sink.StateDir, Members: []string{sink.Name}}
			node := build(f.loader, sink.section.child("processor", nil), processorRole, f.opts.Registry.SinkProcessors, setup)
			groups = append(groups, &Group{Node: node, Sinks: []*Sink{sink}})
		}
	}
	return groups
}

// warnOfSharing warns of sinks of different types on one channel, because the user
// usually wants each to get a copy.
func (f *flow) warnOfSharing(sink *Sink, groupOf map[string]string) {
	if sink.Channel == "" || sink.Type == "" {
		return
	}
	first := f.uses[sink.Channel].firstSink
	together := groupOf[sink.Name] != "" && groupOf[sink.Name] == groupOf[first.Name]
	if first.Type != "" && first.Type != sink.Type && !together {
		f.warn(sink.section.anchor, "%s and %s share the events of the channel %s, so each event goes to only one of them; for two copies, give each sink its own channel",
			shorten(first.Name), shorten(sink.Name), shorten(sink.Channel))
	}
}

func (f *flow) channelsInUse() (channels []*Channel) {
	if f.missingChannel {
		return nil
	}
	for _, s := range f.channels.sections {
		use := f.uses[s.name]
		if !use.hasSource && use.firstSink == nil {
			f.warn(s.anchor, "no source or sink uses the channel %s, so it is skipped", shorten(s.name))
			f.unused[s.prefix] = true
			continue
		}
		if _, limited := use.Component.(component.Reserver); limited && use.firstSink == nil {
			f.warn(s.anchor, "no sink reads from the channel %s, so it will fill up", shorten(s.name))
		}
		channels = append(channels, use.Channel)
	}
	return channels
}
