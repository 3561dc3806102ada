package sink

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/config"
)

func TestClientKeysPassValuesOnUnderTheirOwnNames(t *testing.T) {
	s := &rpcSettings{values: config.Properties{}, spellings: map[string]string{}}
	key := func(spec config.Spec) config.Key { return clientKey{spec: spec, settings: s} }
	warnings, err := config.Bind(config.Properties{
		"Size": " many # unread ", "old": "1", "hosts.A": "a:1", "empty": "", "sise": "2",
	}, []config.Key{
		key(config.Spec{Name: "size"}),
		key(config.Spec{Name: "new", Aliases: []string{"old"}}),
		key(config.Spec{Name: "empty", Default: "7"}),
		key(config.Prefix(nil, "hosts.", "").Spec()),
	})
	require.NoError(t, err)
	require.Equal(t, config.Properties{"size": "many # unread", "new": "1", "hosts.A": "a:1"}, s.values)
	require.Len(t, warnings, 2)
	require.Equal(t, "old", warnings[0].Key)
	require.Equal(t, config.UnknownKey, warnings[1].Kind)
	require.Equal(t, "size", warnings[1].Nearest)
	for name, written := range map[string]string{"size": "Size", "new": "old", "empty": "empty"} {
		require.Equal(t, written, s.spelling(name))
	}
}
