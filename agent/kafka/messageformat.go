package kafka

import (
	"context"
	"fmt"
	"regexp"

	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/millrace/agent/internal/tlskeys"
)

// oldFormat matches the message formats before 0.11.
var oldFormat = regexp.MustCompile(`^0\.(8|9|10)\b`)

// checkMessageFormat returns an error if the topic's message format lacks a feature that the
// settings need. The broker's own error does not name that cause.
func (p *producer) checkMessageFormat(ctx context.Context, cl *client, topic string) error {
	ctx, cancel := context.WithTimeout(ctx, p.requestTimeout)
	defer cancel()
	// A client that may not describe the topic's settings skips the check.
	topics, _ := kadm.NewClient(cl.Client).DescribeTopicConfigs(ctx, topic)
	version := configValue(topics, "message.format.version")
	const orUpgrade = "or raise the topic's message.format.version"
	switch {
	case !oldFormat.MatchString(version):
	case len(p.format.copied) > 0:
		return fmt.Errorf("message format %s has no record headers; remove the header.* keys, %s", version, orUpgrade)
	case p.compression == "zstd":
		return fmt.Errorf("message format %s has no zstd compression; choose another compression.type, %s", version, orUpgrade)
	case p.idempotence == tlskeys.On:
		return fmt.Errorf("message format %s has no idempotent writes; remove enable.idempotence, %s", version, orUpgrade)
	}
	return nil
}

// configValue returns a setting of a topic or broker, or "" if the response lacks it.
func configValue(resources kadm.ResourceConfigs, key string) string {
	for _, resource := range resources {
		for _, setting := range resource.Configs {
			if setting.Key == key {
				return setting.MaybeValue()
			}
		}
	}
	return ""
}
