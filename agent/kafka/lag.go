package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/millrace/agent/component"
)

// listEndsTimeout keeps a slow broker from delaying the lag of the other partitions.
const listEndsTimeout = 2 * time.Second

func (r *reader) lagLoop(ctx context.Context) error {
	r.health.WatchLag(ctx, func() component.Lag { return r.lag(ctx) })
	return nil
}

// lag counts the records of this member's partitions that nothing has taken yet. Those in
// open transactions do not count, since a sink may hold them for minutes by design.
func (r *reader) lag(ctx context.Context) component.Lag {
	positions, taken := r.queue.positions()
	ends := r.listEnds(ctx, positions)
	lag := component.Lag{Unit: component.LagEvents, Part: "partition", Read: taken}
	for id, p := range positions {
		if end, err := listedOffset(ends, id); err == nil {
			p.logEnd = end
		}
		lag.Add(fmt.Sprintf("%s-%d", id.topic, id.number), p.unread())
	}
	return lag
}

// listEnds asks the brokers where the partitions end, because a reader that has a backlog
// stops fetching, and so stops learning that. One that has caught up asks nothing.
func (r *reader) listEnds(ctx context.Context, positions map[partitionID]readPosition) kadm.ListedOffsets {
	topics, behind := map[string]bool{}, false
	for id, p := range positions {
		topics[id.topic], behind = true, behind || p.unread() > 0
	}
	if !behind {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, listEndsTimeout)
	defer cancel()
	ends, _ := r.endLister(r.direct)(ctx, slices.Collect(maps.Keys(topics))...) // watch reports brokers that are down
	return ends
}

// A readPosition is how far one partition has been read.
type readPosition struct {
	next, logEnd int64
	waiting      int64 // events before next that are still in the queue
}

func (p readPosition) unread() int64 { return p.waiting + max(0, p.logEnd-p.next) }

// positions returns those of the assigned partitions, and a total of the events that have
// left the queue.
func (q *queue) positions() (positions map[partitionID]readPosition, taken int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken = q.added
	waiting := map[*partition]int64{}
	for _, s := range q.waiting {
		waiting[s.partition] += int64(s.count)
		taken -= int64(s.count)
	}
	positions = map[partitionID]readPosition{}
	for id, p := range q.partitions {
		if p.assigned {
			positions[id] = readPosition{next: p.next.Offset, logEnd: p.logEnd, waiting: waiting[p]}
		}
	}
	return positions, taken
}
