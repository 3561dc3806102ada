package harness

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/workload"
)

func TestTrialFailsUnlessCountsAgree(t *testing.T) {
	run := func(sent, received int64) error {
		_, err := new(Harness).Trial(workload.Cell{},
			func(context.Context, string) (measure.Sample, error) { return measure.Sample{Events: sent}, nil },
			func(context.Context, *Harness, workload.Cell) (Server, error) {
				return Server{Finish: func() (measure.Sample, error) { return measure.Sample{Events: received}, nil }}, nil
			})(t.Context())
		return err
	}
	require.NoError(t, run(7, 7))
	require.ErrorIs(t, run(7, 6), measure.ErrCountsDiffer)
	require.ErrorIs(t, run(7, 8), measure.ErrCountsDiffer)
	require.ErrorIs(t, run(0, 0), measure.ErrCountsDiffer)
}

func TestContendersAlternateAndAreThenCleanedUp(t *testing.T) {
	var order string
	rates := map[string][]float64{"a": {9, 1, 2}, "b": {5, 70, 6}}
	h := &Harness{Options: Options{Rounds: 3}}
	medians, err := h.Alternate(t.Context(), []Contender{{Name: "a"}, {Name: "b"}},
		func(_ context.Context, h *Harness, who Contender) (measure.Trial, error) {
			h.Cleanup(func() { order += strings.ToUpper(who.Name) })
			left := rates[who.Name]
			return func(context.Context) (s measure.Sample, _ error) {
				order += who.Name
				s.Rate, left = left[0], left[1:]
				return s, nil
			}, nil
		})
	require.NoError(t, err)
	assert.Equal(t, "abababBA", order)
	assert.Equal(t, map[string]measure.Sample{"a": {Rate: 2}, "b": {Rate: 6}}, medians)
}
