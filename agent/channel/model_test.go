package channel

import (
	"context"
	"flag"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

const modelCapacity = 1500

// A model is a channel as sorted lists of numbers, beside the real one.
type model struct {
	f         *fixture
	next      int
	waiting   []int
	taken     [3][]int
	consumers [3]component.Consumer
	late      []lateTransaction
}

type lateTransaction struct {
	component.Transaction
	consumer int
	events   []int
}

func TestChannelsMatchTheModel(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
		require.NoError(t, flag.Set("rapid.checks", "50"))
	}
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			rapid.Check(t, func(rt *rapid.T) {
				m := &model{f: prepare(t, kind, config.Properties{"capacity": "1500", "maxFileSize": "4000"})}
				m.f.t = rt
				m.restart(rt)
				rt.Repeat(map[string]func(*rapid.T){
					"put": m.put, "put again": m.put, "take": m.take, "take again": m.take,
					"commit": m.commit, "rollback": m.rollback, "restart": m.restart,
					"detach": m.detach, "detach again": m.detach, "finish late": m.finishLate, "finish later": m.finishLate,
					"replace consumer": m.replaceConsumer, "flush": func(*rapid.T) { m.f.Flush() },
					"": func(rt *rapid.T) { require.EqualValues(rt, m.held(), m.f.Fill().Events) },
				})
				m.restart(rt)
				m.takeBy(rt, 0, modelCapacity+1)
				require.NoError(rt, m.f.Close(context.Background()))
			})
		})
	}
}

func (m *model) held() int {
	held := len(m.waiting) + len(slices.Concat(m.taken[:]...))
	for _, tx := range m.late {
		held += len(tx.events)
	}
	return held
}

func (m *model) detach(t *rapid.T) {
	c := who(t)
	m.late = append(m.late, lateTransaction{m.consumers[c].Detach(), c, m.taken[c]})
	m.taken[c] = nil
}

func (m *model) finishLate(t *rapid.T) {
	if len(m.late) == 0 {
		t.Skip("nothing is detached")
	}
	i := rapid.IntRange(0, len(m.late)-1).Draw(t, "transaction")
	tx := m.late[i]
	m.late = slices.Delete(m.late, i, i+1)
	if rapid.Bool().Draw(t, "commits") {
		require.NoError(t, tx.Commit())
		return
	}
	tx.Rollback()
	m.waiting = slices.Sorted(slices.Values(append(m.waiting, tx.events...)))
}

func (m *model) replaceConsumer(t *rapid.T) {
	c := who(t)
	m.consumers[c].Close()
	m.reconnect(c)
}

// reconnect follows the end of a consumer and of all its transactions.
func (m *model) reconnect(c int) {
	m.late = slices.DeleteFunc(m.late, func(tx lateTransaction) bool {
		if tx.consumer == c {
			m.waiting = append(m.waiting, tx.events...)
		}
		return tx.consumer == c
	})
	m.requeue(c)
	m.consumers[c] = m.f.consumer()
}

func who(t *rapid.T) int { return rapid.IntRange(0, 2).Draw(t, "consumer") }

func (m *model) put(t *rapid.T) {
	n := rapid.IntRange(1, 700).Draw(t, "events")
	err := m.f.offer(numbered(m.next, m.next+n))
	if m.held()+n > modelCapacity {
		require.ErrorIs(t, err, component.ErrFull)
		return
	}
	require.NoError(t, err)
	for range n {
		m.waiting, m.next = append(m.waiting, m.next), m.next+1
	}
}

func (m *model) take(t *rapid.T) { m.takeBy(t, who(t), rapid.IntRange(1, 600).Draw(t, "events")) }

func (m *model) takeBy(t *rapid.T, c, n int) {
	got := m.f.take(m.consumers[c], n)
	require.Len(t, got, min(n, len(m.waiting)))
	for i, e := range got {
		require.Equal(t, numbered(m.waiting[i], m.waiting[i]+1)[0].Body, e.Body)
	}
	m.taken[c], m.waiting = append(m.taken[c], m.waiting[:len(got)]...), m.waiting[len(got):]
}

func (m *model) commit(t *rapid.T) {
	c := who(t)
	require.NoError(t, m.consumers[c].Commit())
	m.taken[c] = nil
}

func (m *model) rollback(t *rapid.T) {
	c := who(t)
	m.consumers[c].Rollback()
	m.requeue(c)
}

func (m *model) requeue(c int) {
	m.waiting, m.taken[c] = slices.Concat(m.taken[c], m.waiting), nil
	slices.Sort(m.waiting)
}

func (m *model) restart(*rapid.T) {
	m.f.restart()
	for c := range m.consumers {
		m.reconnect(c)
	}
}
