package s3

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/config"
)

func TestOwnKeysWinOverTheBucketsAndThoseOverHadoops(t *testing.T) {
	var s Settings
	_, err := config.Bind(config.Properties{keyAccessKey: "own", keySecretKey: "secret"}, s.Keys())
	require.NoError(t, err)
	props := s.merge(texts{
		keyAccessKey: "site", keySessionToken: "site", keyEndpoint: "all", keyEncryption: "AES256",
		prefix + "bucket.b.endpoint": "b:9000", prefix + "bucket.c.endpoint": "c", prefix + "bucket.b.server-side-encryption-algorithm": "SSE-KMS",
	}, "b")
	require.Equal(t, "own", props[keyAccessKey])
	require.Empty(t, props[keySessionToken])
	require.Equal(t, "b:9000", props[keyEndpoint])
	require.Equal(t, "SSE-KMS", props[keyEncryption])
}

func TestHadoopsSpellingsAreRead(t *testing.T) {
	o, err := parseOptions(texts{
		keyEndpoint: "s3.eu-central-1.example.com", keyTLS: "FALSE", keyPathStyle: "True", keyPartSize: "64m",
		keyProviders: "\n org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider,\n com.amazonaws.auth.EnvironmentVariableCredentialsProvider",
	})
	require.NoError(t, err)
	require.Equal(t, options{endpoint: "http://s3.eu-central-1.example.com", region: "eu-central-1", pathStyle: true, partSize: 64 << 20}, o)
}

func TestSettingsThatCannotBeHonouredAreErrors(t *testing.T) {
	const secret = "hunter2"
	for name, tc := range map[string]struct {
		props texts
		key   string
	}{
		"client-side encryption": {texts{keyEncryption: "CSE-KMS"}, keyEncryption},
		"an unused key":          {texts{keyEncryptionKey: secret}, keyEncryptionKey},
		"a short key":            {texts{keyEncryption: "SSE-C", keyEncryptionKey: secret}, keyEncryptionKey},
		"an encryption context":  {texts{prefix + "encryption.context": "a=b"}, prefix + "encryption.context"},
		"a custom provider":      {texts{keyProviders: "com.example.Vault"}, keyProviders},
		"only absent keys":       {texts{keyProviders: "SimpleAWSCredentialsProvider"}, keyAccessKey},
		"a credential store":     {texts{"hadoop.security.credential.provider.path": "jceks://file/x"}, keyAccessKey},
		"no role":                {texts{keyProviders: "AssumedRoleCredentialProvider"}, keyRole},
		"no secret":              {texts{keyAccessKey: "a"}, keySecretKey},
		"no access key":          {texts{keySecretKey: secret}, keyAccessKey},
		"a login in the URL":     {texts{keyEndpoint: "https://a:" + secret + "@host"}, keyEndpoint},
		"an unknown ACL":         {texts{keyACL: "Mine"}, keyACL},
		"small parts":            {texts{keyPartSize: "1M"}, keyPartSize},
		"not a boolean":          {texts{keyTLS: "sure"}, keyTLS},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := parseOptions(tc.props)
			var wrong *config.ConfigError
			require.ErrorAs(t, err, &wrong)
			require.Equal(t, tc.key, wrong.Key)
			require.NotContains(t, err.Error(), secret)
		})
	}
}
