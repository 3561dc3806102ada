package kafka

import (
	"flag"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

// logOf returns the records of a partition whose bodies are their offsets.
func logOf(from, to int) (p payload) {
	for offset := from; offset < to; offset++ {
		p.events, p.after = append(p.events, event.NewText(strconv.Itoa(1000+offset), nil)), append(p.after, at(int64(offset+1)))
	}
	return p
}

func TestTheSafeOffsetIsTheFirstEventNotCommitted(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		q, id := newQueue(), partitionID{"logs", 0}
		q.assign(id, topicIdentity{}, at(0), 0)
		p, _ := q.position(id)
		type open struct {
			component.Transaction
			owner   int
			offsets []int
		}
		var (
			consumers [3]*channelConsumer
			held      [3][]int
			late      []open
			waiting   []int
			committed []bool // by offset
		)
		newConsumer := func(i int) {
			consumers[i] = &channelConsumer{q.newConsumer(nil, new(atomic.Int64)), &openState{ctx: t.Context()}, func() {}}
		}
		for i := range consumers {
			newConsumer(i)
		}
		end := func(t *rapid.T, tx component.Transaction, offsets []int) {
			if rapid.Bool().Draw(t, "rollback") {
				tx.Rollback()
				waiting = slices.Sorted(slices.Values(append(waiting, offsets...)))
				return
			}
			require.NoError(t, tx.Commit())
			for _, offset := range offsets {
				committed[offset] = true
			}
		}
		fetchUpTo := func(to int) {
			_, from := q.position(id)
			q.add(p, logOf(int(from), to), at(int64(to)), int64(to))
		}
		who := rapid.IntRange(0, len(consumers)-1)
		t.Repeat(map[string]func(*rapid.T){
			"fetch": func(t *rapid.T) {
				for range rapid.IntRange(1, 5).Draw(t, "events") {
					waiting, committed = append(waiting, len(committed)), append(committed, false)
				}
				fetchUpTo(len(committed))
			},
			"take": func(t *rapid.T) {
				for q.hasUnloaded() {
					_, from := q.waitForUnloaded(t.Context())
					to := min(int(from)+rapid.IntRange(1, 6).Draw(t, "fetched again"), len(committed))
					require.Zero(t, q.refetch(p, from, int64(to), logOf(int(from), to)))
				}
				i, events, bytes := who.Draw(t, "consumer"), rapid.IntRange(1, 7).Draw(t, "events"), rapid.IntRange(1, 30).Draw(t, "bytes")
				got, err := consumers[i].Take(events, bytes)
				require.NoError(t, err)
				require.LessOrEqual(t, len(got), min(events, max(1, bytes/4)))
				require.Equal(t, len(waiting) > 0, len(got) > 0)
				for _, e := range got {
					require.Equal(t, strconv.Itoa(1000+waiting[0]), string(e.Body))
					held[i], waiting = append(held[i], waiting[0]), waiting[1:]
				}
			},
			"end": func(t *rapid.T) {
				i := who.Draw(t, "consumer")
				end(t, consumers[i], held[i])
				held[i] = nil
			},
			"detach": func(t *rapid.T) {
				i := who.Draw(t, "consumer")
				tx := consumers[i].Detach()
				require.False(t, slices.ContainsFunc(tx.(*transaction).spans, (*span).loaded))
				late, held[i] = append(late, open{tx, i, held[i]}), nil
			},
			"end late": func(t *rapid.T) {
				if len(late) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(late)-1).Draw(t, "transaction")
				end(t, late[i], late[i].offsets)
				late = slices.Delete(late, i, i+1)
			},
			"close": func(t *rapid.T) {
				i := who.Draw(t, "consumer")
				consumers[i].Close()
				late = slices.DeleteFunc(late, func(tx open) bool {
					if tx.owner == i {
						waiting = append(waiting, tx.offsets...)
					}
					return tx.owner == i
				})
				waiting, held[i] = slices.Sorted(slices.Values(append(waiting, held[i]...))), nil
				newConsumer(i)
			},
			"rebalance": func(t *rapid.T) {
				q.confirm(q.offsetsToCommit(q.revoke(allPartitions)...))
				i := who.Draw(t, "consumer")
				end(t, consumers[i], held[i])
				held[i] = nil
				require.Empty(t, q.offsetsToCommit(), "nothing is committed for a partition that is gone")
				_, resumed := q.resume(id, topicIdentity{}, p.committed)
				require.True(t, resumed)
				fetchUpTo(len(committed))
			},
			"": func(t *rapid.T) {
				require.EqualValues(t, slices.Index(append(slices.Clone(committed), false), false), p.safe().Offset)
			},
		})
	})
}

func TestATransactionThatStaysOpenDoesNotMakeTheQueueGrow(t *testing.T) {
	const commits = 1000
	q, id := newQueue(), partitionID{"logs", 0}
	q.assign(id, topicIdentity{}, at(0), 0)
	p, _ := q.position(id)
	stuck, busy := q.newConsumer(nil, nil), q.newConsumer(nil, nil)
	q.add(p, logOf(0, 1+commits), at(1+commits), 0)
	require.Len(t, stuck.take(1, 1), 1)
	for range commits {
		require.Len(t, busy.take(1, 1), 1)
		require.NoError(t, busy.Commit())
	}
	require.Equal(t, 1, p.spans.Len())
	require.Empty(t, q.offsetsToCommit())
	require.NoError(t, stuck.Commit())
	require.EqualValues(t, 1+commits, q.offsetsToCommit()[p].Offset)
}
