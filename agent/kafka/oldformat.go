package kafka

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/millrace/agent/internal/tlskeys"
)

// oldFormat matches the message formats before 0.11.
var oldFormat = regexp.MustCompile(`^0\.(8|9|10)\b`)

// checkMessageFormat fails if the topic is known to be in a format that lacks
// something which the settings demand. A broker's own error does not say so.
func (p *producer) checkMessageFormat(ctx context.Context, cl *client, topic string) error {
	ctx, cancel := context.WithTimeout(ctx, p.requestTimeout)
	defer cancel()
	// Without the permission to see the topic's settings, there are none.
	topics, _ := kadm.NewClient(cl.Client).DescribeTopicConfigs(ctx, topic)
	for _, t := range topics {
		for _, setting := range t.Configs {
			if setting.Key != "message.format.version" || !oldFormat.MatchString(setting.MaybeValue()) {
				continue
			}
			if err := p.checkOldFormat(); err != nil {
				return fmt.Errorf("its message format %s %w", setting.MaybeValue(), err)
			}
		}
	}
	return nil
}

func (p *producer) checkOldFormat() error {
	switch {
	case len(p.format.copied) > 0:
		return errors.New("has no record headers; remove the header.* keys, or raise the topic's message.format.version")
	case p.compression == "zstd":
		return errors.New("has no zstd; choose another compression.type, or raise the topic's message.format.version")
	case p.idempotence == tlskeys.On:
		return errors.New("has no idempotent writes; remove enable.idempotence, or raise the topic's message.format.version")
	}
	return nil
}
