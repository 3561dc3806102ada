package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
)

func (s *sink) Probe(ctx context.Context) []component.Finding {
	return s.producer.probeWriting(ctx, s.fixed)
}

func (s *source) Probe(ctx context.Context) []component.Finding {
	return s.reader.probeReading(ctx)
}

// Probe checks both writing and reading, since a channel does not know whether it has
// sources and sinks.
func (c *channel) Probe(ctx context.Context) []component.Finding {
	return append(c.producer.probeWriting(ctx, c.topic), c.reader.probeReading(ctx)...)
}

// probeWriting checks the brokers and, unless it is empty, the topic.
func (p *producer) probeWriting(ctx context.Context, topic string) []component.Finding {
	return p.probe(ctx, metadataRequest(false, strings.Fields(topic)), func(cl *client, resp *kmsg.MetadataResponse) (findings []component.Finding) {
		for _, t := range resp.Topics {
			finding := cl.probeTopic(ctx, resp, t, kmsg.ACLOperationWrite, true)
			if finding.Err == nil && t.ErrorCode == 0 && int(p.partition) >= len(t.Partitions) {
				finding.Err = fmt.Errorf("%s is set, but the topic has no partition %d", keyPartitionID, p.partition)
			}
			if finding.Err == nil {
				finding.Err = p.checkMessageFormat(ctx, cl, topic)
			}
			findings = append(findings, finding)
		}
		return findings
	})
}

func (s *subscription) probeReading(ctx context.Context) []component.Finding {
	return s.probe(ctx, s.request(false), func(cl *client, resp *kmsg.MetadataResponse) (findings []component.Finding) {
		for _, t := range s.matchingTopics(resp) {
			findings = append(findings, cl.probeTopic(ctx, resp, t, kmsg.ACLOperationRead, s.createTopics))
		}
		if len(findings) == 0 {
			findings = append(findings, component.Finding{Target: keyPattern, Note: "no topic matches the pattern yet"})
		}
		return append(findings, component.Finding{Target: "group " + s.group, Err: cl.checkGroup(ctx, s.group, resp)})
	})
}

// probe returns the findings of more, and one for each broker's advertised address.
func (c *connection) probe(ctx context.Context, req kmsg.MetadataRequest, more func(*client, *kmsg.MetadataResponse) []component.Finding) []component.Finding {
	role := " as a " + strings.Trim(strings.TrimPrefix(c.prefix, "kafka"), ".")
	cluster := "Kafka at " + strings.Join(c.servers, ",") + role
	cl, err := c.newClient()
	if err != nil {
		return []component.Finding{{Target: cluster, Err: err}}
	}
	defer cl.close()
	req.IncludeTopicAuthorizedOperations = true
	resp, err := cl.requestMetadata(ctx, req)
	if err != nil {
		return []component.Finding{{Target: cluster, Err: err}}
	}
	findings := more(cl, resp)
	errs := eachBroker(ctx, cl, resp, func(ctx context.Context, broker kmsg.Requestor) error {
		req := metadataRequest(false, nil)
		_, err := req.RequestWith(ctx, broker)
		return err
	})
	for i, err := range errs {
		findings = append(findings, component.Finding{Target: "broker " + address(resp.Brokers[i].Host, resp.Brokers[i].Port) + role, Err: err})
	}
	return findings
}

// eachBroker calls try for all of a cluster's brokers at once.
func eachBroker(ctx context.Context, cl *client, cluster *kmsg.MetadataResponse, try func(context.Context, kmsg.Requestor) error) []error {
	ctx, cancel := context.WithTimeout(ctx, cl.conn.requestTimeout)
	defer cancel()
	return background.Gather(cl.conn.goroutines, cluster.Brokers, func(broker kmsg.MetadataResponseBroker) []error {
		return []error{try(ctx, cl.Broker(int(broker.NodeID)))}
	})
}

func (c *client) probeTopic(ctx context.Context, cluster *kmsg.MetadataResponse, t kmsg.MetadataResponseTopic, need kmsg.ACLOperation, creates bool) component.Finding {
	finding := component.Finding{Target: strings.ToLower(need.String()) + " topic " + *t.Topic, Err: kerr.ErrorForCode(t.ErrorCode)}
	switch {
	case errors.Is(finding.Err, kerr.UnknownTopicOrPartition):
		finding.Err = errors.New("the topic does not exist")
		if creates && c.createsTopics(ctx, cluster.Brokers[0].NodeID) {
			finding.Err, finding.Note = nil, "the topic does not exist yet, but the brokers create topics on first use"
		}
	case finding.Err == nil && !allows(t.AuthorizedOperations, need):
		finding.Err = kerr.TopicAuthorizationFailed
	}
	return finding
}

// allows reports whether a bit set of authorized operations includes need. Old brokers do
// not report the set, and the value is then negative.
func allows(operations int32, need kmsg.ACLOperation) bool {
	return operations < 0 || operations&(1<<need) != 0
}

// createsTopics reports whether the broker is known to create topics on first use.
func (c *client) createsTopics(ctx context.Context, broker int32) bool {
	configs, _ := kadm.NewClient(c.Client).DescribeBrokerConfigs(ctx, broker) // empty after an error
	return configValue(configs, "auto.create.topics.enable") == "true"
}

// checkGroup fails if a broker says that the client may not join the group. It asks
// them all, because looking for the coordinator can create a topic.
func (c *client) checkGroup(ctx context.Context, group string, cluster *kmsg.MetadataResponse) error {
	// Do not wait long for a slow broker: joining the group reports the same error.
	ctx, cancel := context.WithTimeout(ctx, 2*checkInterval)
	defer cancel()
	return cmp.Or(eachBroker(ctx, c, cluster, func(ctx context.Context, broker kmsg.Requestor) error {
		req := kmsg.NewDescribeGroupsRequest()
		req.Groups, req.IncludeAuthorizedOperations = []string{group}, true
		if resp, err := req.RequestWith(ctx, broker); err == nil && len(resp.Groups) == 1 {
			g := resp.Groups[0]
			if g.ErrorCode == kerr.GroupAuthorizationFailed.Code || g.ErrorCode == 0 && g.AuthorizedOperations != 0 && !allows(g.AuthorizedOperations, kmsg.ACLOperationRead) {
				return fmt.Errorf("group %s: %w", group, kerr.GroupAuthorizationFailed)
			}
		}
		return nil
	})...)
}
