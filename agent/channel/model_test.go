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
}

func TestChannelsMatchTheModel(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
		require.NoError(t, flag.Set("rapid.checks", "30"))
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
					"": func(rt *rapid.T) { require.EqualValues(rt, m.held(), m.f.Fill().Events) },
				})
				m.restart(rt)
				m.takeBy(rt, 0, modelCapacity+1)
				require.NoError(rt, m.f.Close(context.Background()))
			})
		})
	}
}

func (m *model) held() int { return len(m.waiting) + len(slices.Concat(m.taken[:]...)) }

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
	m.giveBack(c)
}

func (m *model) giveBack(c int) {
	m.waiting, m.taken[c] = slices.Concat(m.taken[c], m.waiting), nil
	slices.Sort(m.waiting)
}

func (m *model) restart(*rapid.T) {
	m.f.restart()
	for c := range m.consumers {
		m.giveBack(c)
		m.consumers[c] = m.f.consumer()
	}
}
