package kafka

import (
	"math/rand/v2"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/agent/component"
)

// A partitioner uses a record's explicit partition, or else hashes its key as Java does.
// Other records go to one partition until stickyBytes are written or the round ends, so that
// even a low rate is spread across partitions.
type partitioner struct {
	stickyBytes int
	rounds      *atomic.Int64
	goroutines  *component.Goroutines
}

func (p partitioner) ForTopic(name string) kgo.TopicPartitioner {
	return &topicPartitioner{partitioner: p, byKey: kgo.StickyKeyPartitioner(nil).ForTopic(name), current: rand.IntN(1 << 16)}
}

type topicPartitioner struct {
	partitioner
	byKey               kgo.TopicPartitioner
	current, stickyUsed int
	round               int64
}

func (*topicPartitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition != anyPartition || r.Key != nil
}

// Partition may run on the library's goroutine. After a panic the record fails.
func (p *topicPartitioner) Partition(r *kgo.Record, n int) int {
	chosen := -1
	p.goroutines.Run(func() { chosen = p.choose(r, n) })
	return chosen
}

func (p *topicPartitioner) choose(r *kgo.Record, n int) int {
	switch {
	case r.Partition != anyPartition:
		return int(r.Partition)
	case r.Key != nil:
		return p.byKey.Partition(r, n)
	}
	if round := p.rounds.Load(); round != p.round || p.stickyUsed >= p.stickyBytes {
		p.round, p.current, p.stickyUsed = round, (p.current+1)%n, 0
	}
	p.stickyUsed += len(r.Value) + recordOverhead
	return p.current % n
}
