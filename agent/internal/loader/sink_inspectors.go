package loader

import (
	"crypto/sha256"
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/console"
)

// inspect passes the finished flow to each sink that is a [component.Inspector].
func (f *flow) inspect(plan *Plan) {
	if !plan.inputsBuilt() {
		return
	}
	for _, sink := range f.sinks {
		inspector, ok := sink.Component.(component.Inspector)
		if !ok || sink.Type == "" {
			continue
		}
		where, mask := sink.section.locator(), f.secretsOf(sink.section).masker()
		for _, w := range inspector.Inspect(plan.seenBy(sink)) {
			lines := strings.Split(mask(w.Message), "\n")
			var advice strings.Builder
			for _, line := range lines[1:] {
				advice.WriteString(console.Escape(line) + "\n")
			}
			f.add(where.find(w.Key), Warning, lines[0], advice.String())
		}
		sink.Fingerprint = plan.withInputs(sink.Fingerprint)
	}
}

func (p *Plan) inputsBuilt() bool {
	return len(p.Channels) > 0 &&
		!slices.ContainsFunc(p.Channels, func(c *Channel) bool { return c.Type == "" }) &&
		!slices.ContainsFunc(p.Sources, (*Source).failed)
}

func (s *Source) failed() bool {
	return s.Type == "" || slices.ContainsFunc(s.Interceptors, func(i Node[component.Interceptor]) bool { return i.Type == "" })
}

func (p *Plan) seenBy(sink *Sink) (flow component.Flow) {
	for _, s := range p.Sources {
		source := component.FlowSource{Source: s.Component, Type: s.Type, Feeds: slices.Contains(s.Channels, sink.Channel)}
		source.KeyPrefix = p.Agent + ".sources." + s.Name + "."
		for _, interceptor := range s.Interceptors {
			source.InterceptorNames = append(source.InterceptorNames, interceptor.Name)
			source.Interceptors = append(source.Interceptors, interceptor.Type)
		}
		flow.Sources = append(flow.Sources, source)
	}
	for _, c := range p.Channels {
		flow.Channels = append(flow.Channels, c.Component)
		if c.Name == sink.Channel {
			flow.Drained = c.Component
		}
	}
	return flow
}

// withInputs makes a fingerprint change whenever a source or a channel does.
func (p *Plan) withInputs(fingerprint [sha256.Size]byte) [sha256.Size]byte {
	all := fingerprint[:]
	for _, s := range p.Sources {
		all = append(all, s.Fingerprint[:]...)
	}
	for _, c := range p.Channels {
		all = append(all, c.Fingerprint[:]...)
	}
	return sha256.Sum256(all)
}
