package httpsink

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhichEndpointsGetAProxy(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://environment.test")
	defines := map[string]string{"http.proxyHost": "proxy.test", "http.nonProxyHosts": "*.Inside.test|10.*"}
	for address, proxied := range map[string]bool{
		"http://outside.test": true, "https://outside.test": false, "http://a.INSIDE.test:81": false,
		"http://10.1.2.3": false, "http://localhost": false, "http://[::1]": false,
	} {
		u, err := url.Parse(address)
		require.NoError(t, err)
		proxy, err := proxyFor(u, defines)
		require.NoError(t, err)
		require.Equal(t, proxied, proxy != nil, address)
	}
}
