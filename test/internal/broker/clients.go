package broker

import "context"

// A Record is one record of a topic.
type Record struct {
	Partition int      `json:"partition"` // ignored by Write, as is Offset
	Offset    int64    `json:"offset"`
	Timestamp int64    `json:"timestamp"` // in milliseconds; for Write, 0 means now
	Key       []byte   `json:"key"`       // nil is Kafka's null, here and in Value
	Value     []byte   `json:"value"`
	Headers   []Header `json:"headers,omitempty"`
}

// A Header is one header of a [Record].
type Header struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// A request holds the arguments of every operation of the Java clients.
type request struct {
	Op         string            `json:"op"`
	Topic      string            `json:"topic,omitempty"`
	Group      string            `json:"group,omitempty"`
	Partitions int               `json:"partitions,omitempty"`
	Settings   map[string]string `json:"settings,omitempty"`
	Records    []Record          `json:"records,omitempty"`
}

// CreateTopic makes a topic with the given settings, such as max.message.bytes,
// and returns once its partitions take records.
func (b *Broker) CreateTopic(ctx context.Context, topic string, partitions int, settings map[string]string) error {
	return b.clients.Call(ctx, request{Op: "createTopic", Topic: topic, Partitions: partitions, Settings: settings}, nil)
}

// DeleteTopic removes a topic.
func (b *Broker) DeleteTopic(ctx context.Context, topic string) error {
	return b.clients.Call(ctx, request{Op: "deleteTopic", Topic: topic}, nil)
}

// Write sends records through Java's producer, with further settings such as
// compression.type, and returns the partition that it chose for each.
func (b *Broker) Write(ctx context.Context, topic string, settings map[string]string, records []Record) ([]int, error) {
	return call[[]int](ctx, b, request{Op: "write", Topic: topic, Settings: settings, Records: records})
}

// Read returns all that Java's consumer finds in a topic now, by partition and then by offset.
func (b *Broker) Read(ctx context.Context, topic string) ([]Record, error) {
	return call[[]Record](ctx, b, request{Op: "read", Topic: topic})
}

// Count returns the number of records in a topic.
func (b *Broker) Count(ctx context.Context, topic string) (int64, error) {
	return call[int64](ctx, b, request{Op: "count", Topic: topic})
}

// Committed returns the sum of the offsets that a group has committed.
func (b *Broker) Committed(ctx context.Context, group string) (int64, error) {
	return call[int64](ctx, b, request{Op: "committed", Group: group})
}

// Shares returns the number of partitions that each member of a group holds, in
// ascending order, or nothing while the group is rebalancing.
func (b *Broker) Shares(ctx context.Context, group string) ([]int, error) {
	return call[[]int](ctx, b, request{Op: "shares", Group: group})
}

func call[T any](ctx context.Context, b *Broker, req request) (T, error) {
	var result T
	err := b.clients.Call(ctx, req, &result)
	return result, err
}
