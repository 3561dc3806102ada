package relay_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/config"
	"example.com/millrace/internal/relay"
)

func TestRelayPassesValuesOnUnderTheirOwnNames(t *testing.T) {
	var r relay.Relay
	warnings, err := config.Bind(config.Properties{
		"Size": " many # unread ", "old": "1", "hosts.A": "a:1", "empty": "", "sise": "2",
	}, []config.Key{
		r.Key(config.Spec{Name: "size"}),
		r.Key(config.Spec{Name: "new", Aliases: []string{"old"}}),
		r.Key(config.Spec{Name: "empty", Default: "7"}),
		r.Key(config.Prefix(nil, "hosts.", "").Spec()),
	})
	require.NoError(t, err)
	require.Equal(t, config.Properties{"size": "many # unread", "new": "1", "hosts.A": "a:1"}, r.Values)
	require.Len(t, warnings, 2)
	require.Equal(t, "old", warnings[0].Key)
	require.Equal(t, config.UnknownKey, warnings[1].Kind)
	require.Equal(t, "size", warnings[1].Nearest)
	for name, written := range map[string]string{"size": "Size", "new": "old", "empty": "empty"} {
		require.Equal(t, written, r.Spelling(name))
	}
}
