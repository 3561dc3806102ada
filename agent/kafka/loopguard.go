package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

// A loopGuard stops a topic header from sending a record back to a topic that this agent
// reads. It uses the readers' configuration, so it works while they are not running.
type loopGuard struct {
	log     *slog.Logger
	readers []*subscription

	clusters     map[*subscription]string // cluster IDs
	loopsByTopic map[string]bool
	warned       bool
}

func (s *sink) Inspect(flow component.Flow) (warnings []config.Warning) {
	watch := func(sub *subscription, feeds bool) {
		s.loops.readers = append(s.loops.readers, sub)
		if feeds && s.fixed != "" && sub.includes(s.fixed) && overlap(sub.servers, s.producer.servers) {
			warnings = append(warnings, config.Warning{
				Key: keyTopic, Message: "this sink writes to the topic that its events are read from, so they would loop forever",
			})
		}
	}
	for _, in := range flow.Sources {
		if source, ok := in.Source.(*source); ok {
			watch(&source.reader.subscription, in.Feeds)
		}
	}
	for _, in := range flow.Channels {
		if channel, ok := in.(*channel); ok {
			watch(&channel.reader.subscription, in == flow.Drained)
		}
	}
	return warnings
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(server string) bool { return slices.Contains(b, server) })
}

// check reports whether the agent reads the topic from the cluster that p writes to.
func (g *loopGuard) check(ctx context.Context, p *producer, topic string) (bool, error) {
	if len(g.readers) == 0 || topic == "" {
		return false, nil
	}
	loops, known := g.loopsByTopic[topic]
	if known || !isLegalTopic(topic) {
		return loops, nil
	}
	for _, reader := range g.readers {
		if loops || !reader.includes(topic) {
			continue
		}
		var err error
		if loops, err = g.sameCluster(ctx, p, reader); err != nil {
			return false, fmt.Errorf("checking whether topic %s, named by a header, would cause a loop: %w", topic, err)
		}
	}
	if len(g.loopsByTopic) >= maxTopics {
		clear(g.loopsByTopic)
	}
	g.loopsByTopic[strings.Clone(topic)] = loops
	if loops && !g.warned {
		g.warned = true
		g.log.Warn("an event's header names a topic that this agent reads, which would make a loop; writing to "+keyTopic+" instead; "+
			"set allowTopicOverride = false here, or setTopicHeader = false on the source", "topic", topic)
	}
	return loops, nil
}

func (g *loopGuard) sameCluster(ctx context.Context, p *producer, reader *subscription) (bool, error) {
	if overlap(reader.servers, p.servers) {
		return true, nil
	}
	if err := p.connect(ctx); err != nil {
		return false, err
	}
	id, known := g.clusters[reader]
	if !known {
		cl, err := reader.newClient()
		if err != nil {
			return false, err
		}
		defer cl.close()
		if id, err = cl.clusterID(ctx); err != nil {
			return false, err
		}
		g.clusters[reader] = id
	}
	return id == p.cluster, nil
}
