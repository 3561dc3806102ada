package rpcclient

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/config"
	"example.com/millrace/hostselector"
)

func parseHosts(props config.Properties) ([]hostselector.HostInfo, []config.Warning, error) {
	var s hostSettings
	_, bindErr := config.Bind(props, s.keys())
	hosts, warnings, err := s.list()
	return hosts, warnings, errors.Join(bindErr, err)
}

func TestHostsMayBeNamedOrWrittenDirectly(t *testing.T) {
	hosts, warnings, err := parseHosts(config.Properties{
		"hosts":       " h1,  [::1]:41414\tH2 DNS:///flume.internal:4545 # the pool",
		"hosts.h1":    " collector_1.example.org:4141 # rack 3",
		"Hosts.h2":    "10.0.0.2:65535",
		"hosts.spare": "10.0.0.3:1",
	})
	require.NoError(t, err)
	require.Equal(t, []hostselector.HostInfo{
		{Name: "h1", Host: "collector_1.example.org", Port: 4141},
		{Name: "[::1]:41414", Host: "::1", Port: 41414},
		{Name: "H2", Host: "10.0.0.2", Port: 65535},
		{Name: "DNS:///flume.internal:4545", Host: "flume.internal", Port: 4545, AllAddresses: true},
	}, hosts)
	require.Equal(t, "[::1]:41414", hosts[1].String())
	require.Len(t, warnings, 1)
	require.Equal(t, "hosts.spare", warnings[0].Key)
}

func TestAWrongAddressNamesItsKey(t *testing.T) {
	for _, address := range []string{
		"host", ":4141", "host:", "host:0", "host:65536", "host:-1", "host:http", "::1:4141",
		"http://host:4141", "dns://host:4141", "dns:///host", `"host:4141"`, "a:1 b:2", "ho\nst:1",
	} {
		_, _, err := parseHosts(config.Properties{"hosts": "h1", "hosts.h1": address})
		var configErr *config.ConfigError
		require.ErrorAs(t, err, &configErr, address)
		require.Equal(t, "hosts.h1", configErr.Key)
		require.Equal(t, address, configErr.Value)
		require.Contains(t, configErr.Want, "host:port")
	}
}

func TestANameWithNoAddressIsAnError(t *testing.T) {
	_, _, err := parseHosts(config.Properties{"hosts": "h1 h2", "hosts.h1": "a:1"})
	require.ErrorIs(t, err, config.ErrNotSet)
	require.ErrorContains(t, err, "hosts.h2")
}
