package tlskeys_test

import (
	"crypto/tls"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/tlskeys"
	"example.com/millrace/config"
	"example.com/millrace/internal/testcert"
)

// An end is a component with only the TLS keys.
type end struct {
	keys   tlskeys.TLS
	server bool
	config *tls.Config
}

func (e *end) Keys() []config.Key {
	if e.server {
		return e.keys.ServerKeys()
	}
	return e.keys.ClientKeys()
}

func (e *end) Configure(setup *component.Setup) (err error) {
	if e.server {
		e.config, err = e.keys.Server(setup)
		return err
	}
	current, err := e.keys.Client(setup)
	if current != nil {
		e.config = current()
	}
	return err
}

func build(server bool, props config.Properties, defines map[string]string) (*tls.Config, []config.Warning, error) {
	e := &end{server: server}
	warnings, err := component.Build(e, props, component.Setup{Defines: defines, Log: slog.New(slog.DiscardHandler)})
	return e.config, warnings, err
}

func globalStores(t *testing.T) map[string]string {
	t.Helper()
	ca, dir := testcert.NewCA(), t.TempDir()
	keystore, err := ca.Server().WriteKeystore(dir, testcert.JKS)
	require.NoError(t, err)
	truststore, err := ca.WriteTruststore(dir, testcert.JKS)
	require.NoError(t, err)
	return map[string]string{
		"javax.net.ssl.keyStore": keystore, "javax.net.ssl.keyStorePassword": testcert.Password,
		"javax.net.ssl.trustStore": truststore, "javax.net.ssl.trustStorePassword": testcert.Password,
	}
}

func TestAPropertyBeatsItsVariable(t *testing.T) {
	t.Setenv("FLUME_SSL_KEYSTORE_PATH", "variable.jks")
	t.Setenv("FLUME_SSL_INCLUDE_PROTOCOLS", "TLSv1.2,TLSv1.3")
	props := tlskeys.Fallbacks(map[string]string{"javax.net.ssl.keyStore": "property.jks"}, "keystore")
	assert.Equal(t, "property.jks", props["keystore"])
	assert.Equal(t, "TLSv1.2,TLSv1.3", props["include-protocols"])
}

func TestGlobalStoresNeverTurnOnMutualTLS(t *testing.T) {
	defines := globalStores(t)
	server, _, err := build(true, config.Properties{"ssl": "true", "exclude-protocols": "SSLv3"}, defines)
	require.NoError(t, err)
	assert.Len(t, server.Certificates, 1)
	assert.Equal(t, tls.NoClientCert, server.ClientAuth)

	client, _, err := build(false, config.Properties{"ssl": "TRUE"}, defines)
	require.NoError(t, err)
	assert.NotNil(t, client.RootCAs)
	assert.Empty(t, client.Certificates)
}

func TestEachKeyFallsBackOnItsOwn(t *testing.T) {
	defines := globalStores(t)
	props := config.Properties{"ssl": "true", "keystore": defines["javax.net.ssl.keyStore"], "include-protocols": "TLSv1.2"}
	defines["javax.net.ssl.keyStore"], defines["flume.ssl.include.protocols"] = "absent.jks", "TLSv1.3"
	server, _, err := build(true, props, defines)
	require.NoError(t, err)
	assert.EqualValues(t, tls.VersionTLS12, server.MaxVersion)
}

func TestAGlobalPasswordWithNoStoreIsIgnored(t *testing.T) {
	client, _, err := build(false, config.Properties{"ssl": "true"}, map[string]string{"javax.net.ssl.trustStorePassword": "changeit"})
	require.NoError(t, err)
	assert.Nil(t, client.RootCAs)
}

func TestGlobalsDoNothingWithoutSSL(t *testing.T) {
	server, warnings, err := build(true, nil, globalStores(t))
	require.NoError(t, err)
	assert.Nil(t, server)
	assert.Empty(t, warnings)
}

func TestAFaultyGlobalIsNamed(t *testing.T) {
	_, _, err := build(true, config.Properties{"ssl": "true"}, map[string]string{"javax.net.ssl.keyStore": "absent.jks"})
	assert.ErrorContains(t, err, "-Djavax.net.ssl.keyStore")
}

func TestAStoreIsAnErrorUnlessSSLIsChosenEitherWay(t *testing.T) {
	_, _, err := build(true, config.Properties{"keystore": "old.jks"}, nil)
	assert.ErrorContains(t, err, "ssl = true")

	for _, props := range []config.Properties{
		{"ssl": "false", "keystore": "old.jks", "keystore-password": "secret"},
		{"exclude-protocols": "SSLv3"},
	} {
		server, warnings, err := build(true, props, nil)
		require.NoError(t, err)
		assert.Nil(t, server)
		assert.Len(t, warnings, 1)
	}
}
