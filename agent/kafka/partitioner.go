package kafka

import (
	"math/rand/v2"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/agent/component"
)

// A partitioner obeys a record's own partition, or else hashes its key as Java
// does. Other records stay on one partition for turnBytes, or until their round
// ends, so that a trickle is spread too.
type partitioner struct {
	turnBytes  int
	rounds     *atomic.Int64
	goroutines *component.Goroutines
}

func (p partitioner) ForTopic(name string) kgo.TopicPartitioner {
	return &topicPartitioner{partitioner: p, byKey: kgo.StickyKeyPartitioner(nil).ForTopic(name), turn: rand.IntN(1 << 16)}
}

type topicPartitioner struct {
	partitioner
	byKey       kgo.TopicPartitioner
	turn, spent int
	round       int64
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
	if round := p.rounds.Load(); round != p.round || p.spent >= p.turnBytes {
		p.round, p.turn, p.spent = round, (p.turn+1)%n, 0
	}
	p.spent += len(r.Value) + recordOverhead
	return p.turn % n
}
