package krb5

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/stretchr/testify/require"
)

const krb5Conf = `[libdefaults]
 default_realm = LAKE.TEST
 renew_lifetime = 7d
[realms]
 LAKE.TEST = {
  kdc = 127.0.0.1:1
 }
`

func write(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func configOf(t *testing.T, text string) string {
	t.Helper()
	return write(t, filepath.Join(t.TempDir(), "krb5.conf"), text)
}

func keytabOf(t *testing.T, names ...string) string {
	t.Helper()
	keys := keytab.New()
	for _, name := range names {
		require.NoError(t, keys.AddEntry(name, "LAKE.TEST", "secret", time.Now(), 1, etypeID.AES128_CTS_HMAC_SHA1_96))
	}
	raw, err := keys.Marshal()
	require.NoError(t, err)
	return write(t, filepath.Join(t.TempDir(), "flume.keytab"), string(raw))
}

func TestThePrincipalIsCompleted(t *testing.T) {
	host, err := os.Hostname()
	require.NoError(t, err)
	host = strings.ToLower(host)
	path := keytabOf(t, "flume", "short/"+host, "long/"+host+"x.lake.test", "long/"+host+".lake.test")
	for principal, want := range map[string]string{
		"flume":                "flume@LAKE.TEST",
		"flume@LAKE.TEST":      "flume@LAKE.TEST",
		"short/_HOST":          "short/" + host + "@LAKE.TEST",
		"long/_HOST@LAKE.TEST": "long/" + host + ".lake.test@LAKE.TEST",
	} {
		login, err := NewLogin(principal, path, configOf(t, krb5Conf))
		require.NoError(t, err)
		require.Equal(t, want, login.String())
	}
}

func TestAKeytabOfAnotherPrincipalIsRefused(t *testing.T) {
	_, err := NewLogin("flume", keytabOf(t, "hive"), configOf(t, krb5Conf))
	require.ErrorContains(t, err, "no key for flume@LAKE.TEST, only for hive@LAKE.TEST")
}

func TestADamagedKeytabIsNotQuoted(t *testing.T) {
	path := keytabOf(t, "flume")
	raw, err := os.ReadFile(path)
	require.NoError(t, err)
	write(t, path, string(raw[:len(raw)-3]))
	_, err = NewLogin("flume", path, configOf(t, krb5Conf))
	require.EqualError(t, err, path+" is not a keytab, or is empty or damaged")
}

func TestTicketsAreReplacedRatherThanRenewed(t *testing.T) {
	conf, err := loadConfig(configOf(t, krb5Conf))
	require.NoError(t, err)
	require.Zero(t, conf.LibDefaults.RenewLifetime)
	require.Equal(t, make([]byte, 4), conf.LibDefaults.KDCDefaultOptions.Bytes)
}

func TestAFileSavedOnWindowsReadsTheSame(t *testing.T) {
	clean, err := loadConfig(configOf(t, krb5Conf))
	require.NoError(t, err)
	saved, err := loadConfig(configOf(t, "\ufeff"+strings.ReplaceAll(krb5Conf, "\n", " \r\n\r\n")))
	require.NoError(t, err)
	require.Equal(t, clean, saved)
}

func TestIncludedFilesAddTheirRealms(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "other.conf"), "[realms]\nOTHER.TEST = {\nkdc = 127.0.0.1:2\n}\n")
	write(t, filepath.Join(dir, "other.conf.bak"), "[realms]\nSTALE.TEST = {\nkdc = 127.0.0.1:3\n}\n")
	conf, err := loadConfig(configOf(t, "includedir "+dir+"\n"+krb5Conf))
	require.NoError(t, err)
	require.Len(t, conf.Realms, 2)
	require.Equal(t, "OTHER.TEST", conf.Realms[0].Realm)
	require.Equal(t, "LAKE.TEST", conf.Realms[1].Realm)
}

func TestAFileThatIncludesItselfIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "krb5.conf")
	_, err := loadConfig(write(t, path, "include "+path))
	require.ErrorContains(t, err, "nested more than")
}

func TestARealmOnOneLineIsAnError(t *testing.T) {
	_, err := loadConfig(configOf(t, "[realms]\nLAKE.TEST = { kdc = 127.0.0.1:1 }\n"))
	require.ErrorContains(t, err, "a realm is malformed")
}

func TestSettingsWithNoEffectHereAreLeftAlone(t *testing.T) {
	clean, err := loadConfig(configOf(t, krb5Conf))
	require.NoError(t, err)
	for name, edit := range map[string][2]string{
		"as Red Hat installs it": {" renew_lifetime", " dns_canonicalize_hostname = fallback\n qualify_shortname = \"\"\n renew_lifetime"},
		"as Debian installed it": {" default_realm", " v4_name_convert = {\n host = {\n rcmd = host\n }\n }\n default_realm"},
		"a block in a realm":     {"  kdc", "  auth_to_local_names = {\n kdc = root\n }\n  kdc"},
		"braces in a rule":       {"  kdc", "  auth_to_local = RULE:[1:$1](a{2})s/a/b/\n  kdc"},
		"a brace by itself":      {"= {", "=\n{"},
		"a comment on a heading": {" }\n", " }\n[realms] # more to come\n# OLD.TEST = {\n"},
	} {
		conf, err := loadConfig(configOf(t, strings.Replace(krb5Conf, edit[0], edit[1], 1)))
		require.NoError(t, err, name)
		require.Equal(t, clean, conf, name)
	}
}

func TestKDCsAreLookedUpInDNSUnlessThatIsOff(t *testing.T) {
	for text, want := range map[string]bool{"": true, "[libdefaults]\ndns_lookup_kdc = false": false} {
		conf, err := loadConfig(configOf(t, text))
		require.NoError(t, err)
		require.Equal(t, want, conf.LibDefaults.DNSLookupKDC, text)
	}
}

func TestOnlyTheKeytabsEncryptionTypesAreOffered(t *testing.T) {
	path := keytabOf(t, "flume")
	keys, err := readKeytab(path)
	require.NoError(t, err)
	loginWith := func(types string) *Login {
		login, err := NewLogin("flume", path, configOf(t, krb5Conf+"[libdefaults]\ndefault_tkt_enctypes = "+types))
		require.NoError(t, err)
		return login
	}
	require.Equal(t, []int32{etypeID.AES128_CTS_HMAC_SHA1_96}, loginWith("aes256-cts,aes128-cts, rc4-hmac").usableTypes(keys))
	_, err = loginWith("aes256-cts").Connect()
	require.ErrorContains(t, err, "no key for flume@LAKE.TEST of a type in krb5.conf's default_tkt_enctypes: aes256-cts")
}

func FuzzConfig(f *testing.F) {
	f.Add(krb5Conf)
	f.Add("}\n{\n= {")
	f.Fuzz(func(t *testing.T, text string) {
		lines := strings.Split(text, "\n")
		conf, err := sections{libdefaults: lines, realms: lines, domainRealm: lines}.parse()
		require.NotEqual(t, conf == nil, err == nil)
	})
}
