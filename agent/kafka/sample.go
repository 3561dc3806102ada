package kafka

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/event"
)

// ReadSample treats each line as a record that was just written to the first topic.
func (s *source) ReadSample(_ string, sample []byte) ([]event.Event, error) {
	topic := "sample"
	if topics := s.reader.topics; len(topics) > 0 {
		topic = topics[0]
	}
	var records []*kgo.Record
	for line := range lines.All(sample) {
		records = append(records, &kgo.Record{Topic: topic, Offset: int64(len(records)), Timestamp: time.Now(), Value: line})
	}
	if len(records) == 0 {
		return nil, nil
	}
	return s.format.decode(records), nil
}

// Locate returns e's topic. It cannot connect, so it assumes that servers with different
// names are different clusters.
func (s *sink) Locate(e *event.Event) (string, error) {
	name := s.headerTopic(e)
	loops := func(reader *subscription) bool {
		return reader.includes(name) && overlap(reader.servers, s.producer.servers)
	}
	if slices.ContainsFunc(s.loops.readers, loops) {
		name = ""
	}
	to, err := s.topicOf(e, name)
	if err != nil {
		return "", err
	}
	return to.name, nil
}
