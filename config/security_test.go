package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/config"
)

type listener struct {
	bind string
	ssl  bool
}

// bindListener reads lines that are separated by semicolons.
func bindListener(t *testing.T, lines string) (l listener, warnings []config.Warning, err error) {
	t.Helper()
	file, err := config.Parse(strings.NewReader(strings.ReplaceAll(lines, ";", "\n")))
	require.NoError(t, err)
	warnings, err = config.Bind(file.Properties(), []config.Key{
		config.String(&l.bind, "bind", "").Default("0.0.0.0").Security("host"),
		config.Bool(&l.ssl, "ssl", "").Security("tls"),
		config.String(new(string), "keystore", ""),
	})
	return l, warnings, err
}

func TestAnUnknownKeyThatLooksLikeSecurityIsAnError(t *testing.T) {
	for key := range strings.FieldsSeq(`auth.password useSSL usessl SSLEnabled enable_tls ssl.enabled sslmode mTLS https
		TRUSTSTOREPASSWORD trust-store ca-file cacert client.cert private_key exclude-protocols cipherSuites
		hdfs.kerberosPrincipal client-keytab ipFilterRules allowed-ips whitelist acl needClientAuth basicAuth oauth.url
		accessToken api_key fs.s3a.secret.key sasl.mechanism kafka.security.protocol encryption.activeKey secure
		headers.Authorization header.X-Api-Key bearer verify-hostname hostnameVerification allow deny username user.name
		listen address listenAddress bind-addr interface
		sll bnd keystor source.bind`) {
		_, warnings, err := bindListener(t, key+" = hunter2")
		require.ErrorIs(t, err, config.ErrIgnoredSecurity, key)
		assert.ErrorContains(t, err, key)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Empty(t, warnings, key)
	}
}

func TestAnUnknownKeyThatProtectsNothingIsAWarning(t *testing.T) {
	for _, lines := range []string{
		"classloader = x", "author = x", "tokenizer = x", "key.serializer = x", "keep-alive = 3", "certain = x", "bypass = x",
		"session.timeout.ms = 9", "oracle.url = x", "ttl = 9", "user = x",
		"selector.mapping.auth = c1", "filegroup.secure = /var/log/secure", "headers.host = x", "interceptor.password.type = x",
		"useSSL = false", "auth = none # for now", "security.protocol = PLAINTEXT", "password =", "bnd = 0.0.0.0", "bind = a; bnd = b",
		"allow.auto.create.topics = true", "headers.auth.topic = x", "verify-hostname = false", "listen = 0.0.0.0", "bind = a; address = b",
		"trust-all-certs = true", "tls.insecureSkipVerify = true",
		"ssl = false; truststore = x", "kerberos = false; client-keytab = x", "auth.enabled = false; auth.password = x",
	} {
		_, warnings, err := bindListener(t, lines)
		require.NoError(t, err, lines)
		require.NotEmpty(t, warnings, lines)
		assert.Equal(t, config.UnknownKey, warnings[0].Kind, lines)
	}
}

func TestASwitchThatIsOffExcusesOnlyItsOwnKeys(t *testing.T) {
	for _, lines := range []string{
		"ssl = false; password = x", "ssl =; truststore = x", "proxy.ssl = false; truststore = x", "ssl = false; useSSL = true",
	} {
		_, _, err := bindListener(t, lines)
		assert.ErrorIs(t, err, config.ErrIgnoredSecurity, lines)
	}
}

func TestASynonymOfASecuritySettingIsObeyed(t *testing.T) {
	got, warnings, err := bindListener(t, "host = 127.0.0.1; TLS = true")
	require.NoError(t, err)
	assert.Equal(t, listener{bind: "127.0.0.1", ssl: true}, got)
	assert.Equal(t, []config.Warning{{Key: "host", Message: "taken as bind"}, {Key: "TLS", Message: "taken as ssl"}}, warnings)
}

func TestASpellingThatLosesMustNotBeTheOneThatProtects(t *testing.T) {
	for lines, refused := range map[string]bool{
		"ssl = false; tls = true": true, "ssl = false; SSL = true": true, "bind = 0.0.0.0; host = 127.0.0.1": true,
		"bind = 0.0.0.0; listen = 127.0.0.1": true,
		"ssl = true; tls = false":            false, "bind = localhost; host = 127.0.0.1": false,
	} {
		_, _, err := bindListener(t, lines)
		assert.Equal(t, refused, err != nil, lines)
	}
}
