package tail

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
)

func TestTheLagIsWhatCouldBeDelivered(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", "one\n")
	r.write("b.log", "two\nunfini")
	r.look()
	assert.Equal(t, []component.PartLag{{Name: r.path("b.log"), Unread: 10}, {Name: r.path("a.log"), Unread: 4}}, r.t.lag().Worst)

	r.read()
	assert.Equal(t, component.Lag{Unit: component.LagBytes, Part: "file", Parts: 2, Read: 8}, r.t.lag(), "no reader could end that line")

	r.add("b.log", "shed\n")
	r.look()
	assert.EqualValues(t, len("unfinished\n"), r.t.lag().Unread)
}

func TestAGroupWithNoFileIsAConditionButNotDuringARotation(t *testing.T) {
	r := newRig(t, narrow)
	r.opts.Groups = append(r.opts.Groups, r.group("same", "", narrow))
	r.write("a.log", "one\n")
	r.read()
	r.pass(unmatchedTimeout)
	r.look()
	require.Empty(t, r.conditions(), "both groups match the file")

	r.rename("a.log", "a.log.1")
	r.look()
	require.Empty(t, r.conditions())
	r.pass(unmatchedTimeout)
	r.look()
	require.Equal(t, []string{"no_matching_files"}, r.conditions())
	r.write("a.log", "")
	r.look()
	assert.Empty(t, r.conditions())
}
