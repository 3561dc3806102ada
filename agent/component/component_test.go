package component_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

// A poller gives its answers in turn, and then fails.
type poller struct {
	size    int
	answers []bool
	times   []time.Time
}

var errSpent = errors.New("no more answers")

func (p *poller) Keys() []config.Key          { return []config.Key{config.Int(&p.size, "size", "")} }
func (p *poller) Open(context.Context) error  { return nil }
func (p *poller) Close(context.Context) error { return nil }

func (p *poller) Poll(context.Context, component.Output) (bool, error) {
	p.times = append(p.times, time.Now())
	if len(p.times) > len(p.answers) {
		return false, errSpent
	}
	return p.answers[len(p.times)-1], nil
}

func TestAPolledSourcePausesOnlyWhileItHasNoEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &poller{answers: []bool{true, false, false, false, true, false}}
		source := component.Polled(p)
		_, err := component.Build(source, config.Properties{"maxBackoffSleep": "2500"}, component.Setup{})
		require.NoError(t, err)
		require.ErrorIs(t, source.Run(t.Context(), nil), errSpent)

		var pauses []int64
		for i, at := range p.times[1:] {
			pauses = append(pauses, at.Sub(p.times[i]).Milliseconds())
		}
		assert.Equal(t, []int64{0, 1000, 2000, 2500, 0, 1000}, pauses)
	})
}

func TestStoppingAPolledSourceEndsItsPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := component.Polled(&poller{answers: []bool{false}})
		_, err := component.Build(source, nil, component.Setup{})
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		require.NoError(t, source.Run(ctx, nil))
	})
}

func TestTheLaterTypeOfANameWins(t *testing.T) {
	var types component.Types[*poller]
	types.Add("mine", func() *poller { return &poller{size: 1} })
	types.Add("Mine", func() *poller { return &poller{size: 2} })
	found, err := types.Find("type", "MINE")
	require.NoError(t, err)
	assert.Equal(t, 2, found.New().size)
}

func TestANestedComponentsErrorsNameTheOuterKey(t *testing.T) {
	types := component.Types[*poller]{{Name: "mine", New: func() *poller { return &poller{} }}}
	for typeName, key := range map[string]string{"mine": "inner.size", "nonesuch": "inner"} {
		_, err := component.Nested(&component.Setup{}, types, "inner", typeName, config.Properties{"size": "big"})
		var wrong *config.ConfigError
		require.ErrorAs(t, err, &wrong)
		assert.Equal(t, key, wrong.Key)
	}
}
