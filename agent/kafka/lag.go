package kafka

import (
	"context"
	"fmt"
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

// lag asks the brokers where the partitions end, because a reader that has a backlog stops
// fetching, and so stops learning that. One that has caught up asks nothing.
func (r *reader) lag(ctx context.Context) component.Lag {
	lag, assigned := r.queue.lag(nil)
	if lag.Unread == 0 {
		return lag
	}
	ctx, cancel := context.WithTimeout(ctx, listEndsTimeout)
	defer cancel()
	ends, _ := r.endLister(r.direct)(ctx, assigned.Topics()...) // watch reports brokers that are down
	lag, _ = r.queue.lag(ends)
	return lag
}

// lag counts the records of the assigned partitions that nothing has taken yet. Those in open
// transactions do not count, since a sink may hold them for minutes by design. A partition
// that is not in ends is taken to end where the latest fetch said.
func (q *queue) lag(ends kadm.ListedOffsets) (lag component.Lag, assigned kadm.TopicsSet) {
	q.mu.Lock()
	defer q.mu.Unlock()
	lag = component.Lag{Unit: component.LagEvents, Part: "partition", Read: q.added}
	waiting := map[*partition]int64{}
	for _, s := range q.waiting {
		waiting[s.partition] += int64(s.count)
		lag.Read -= int64(s.count)
	}
	for id, p := range q.partitions {
		if !p.assigned {
			continue
		}
		end, err := listedOffset(ends, id)
		if err != nil {
			end = p.logEnd
		}
		lag.Add(fmt.Sprintf("%s-%d", id.topic, id.number), waiting[p]+max(0, end-p.next.Offset))
		assigned.Add(id.topic, id.number)
	}
	return lag, assigned
}
