package tail

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/internal/fdbudget"
)

func TestManyFilesStayWithinTheBudget(t *testing.T) {
	r := newRig(t, narrow)
	r.opts.Descriptors = fdbudget.New(16)
	for round := range 2 {
		for i := range 500 {
			r.add(fmt.Sprint(i, ".log"), fmt.Sprintln(round, i))
		}
		require.Len(t, r.read(), 500)
		require.LessOrEqual(t, len(r.t.open), 16)
	}
}

func TestDescriptorsGoToAnotherSourceThatIsShort(t *testing.T) {
	r := newRig(t, narrow)
	r.opts.Descriptors = fdbudget.New(10)
	for i := range 20 {
		r.write(fmt.Sprint(i, ".log"), fmt.Sprintln(i))
	}
	r.look()
	other := r.opts.Descriptors.Join()
	require.True(t, other.TryAcquire())
	require.False(t, other.TryAcquire())
	r.look()
	assert.True(t, other.TryAcquire())
	assert.Len(t, r.read(), 20)
}
