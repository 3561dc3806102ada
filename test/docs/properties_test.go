package docs

import (
	"cmp"
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/manual"
	"example.com/millrace/internal/testcert"
	"example.com/millrace/internal/testlog"
	"example.com/millrace/rpcclient"
)

var (
	componentKey = regexp.MustCompile(`(?m)^(\w+)\.(sources|channels|sinks)\.(\w+)\.`)
	channelList  = regexp.MustCompile(`(?m)^\w+\.channels = `)
	replaced     = regexp.MustCompile(`\.(interceptors|columns)\.`)
	variable     = regexp.MustCompile(`\$\{env:(\w+)\}`)
)

// requiredKeys has, by role and type, the keys that a fragment may leave out.
var requiredKeys = map[string]map[string]string{
	"sources avro":   {"bind": "127.0.0.1", "port": "4141"},
	"sources thrift": {"bind": "127.0.0.1", "port": "4141"},
	"sources http":   {"port": "8080"},
	"sinks thrift":   {"hostname": "localhost", "port": "4141"},
	"sinks http":     {"endpoint": "https://localhost"},
}

func TestEveryConfigurationPassesCheck(t *testing.T) {
	examples, dir := examplesIn(t, "properties"), t.TempDir()
	standIns := writeStandIns(t, dir)
	for i, e := range examples {
		t.Run(e.String(), func(t *testing.T) {
			text := e.Text
			isAgent := componentKey.MatchString(text)
			if isAgent && !channelList.MatchString(text) {
				text = complete(e, examples[:i])
			}
			for _, name := range manual.Captures(variable, text) {
				t.Setenv(name, dir)
			}
			path := filepath.Join(t.TempDir(), "example.conf")
			writeFile(t, path, standIns.Replace(text))
			if isAgent {
				output, _ := millrace(t, "check", "-f", path, "-c", dir, "-Djava.security.krb5.conf="+filepath.Join(dir, "krb5.conf"))
				assert.Contains(t, output, "\n0 errors, 0 warnings\n", text)
			} else {
				checkClient(t, path)
			}
		})
	}
}

func checkClient(t *testing.T, path string) {
	t.Helper()
	props, err := rpcclient.LoadProperties(path)
	require.NoError(t, err)
	var warnings testlog.Buffer
	client, err := rpcclient.New(props, rpcclient.WithLogger(slog.New(slog.NewTextHandler(&warnings, nil))))
	require.NoError(t, err)
	require.NoError(t, client.Close())
	assert.Empty(t, warnings.String())
}

// complete makes a whole file of a fragment, by adding what it leaves out.
func complete(fragment manual.Example, earlier []manual.Example) string {
	file := fragment.Text
	setDefault := func(key, value string) {
		if valueOf(file, key) == "" {
			file += key + " = " + value + "\n"
		}
	}
	components := componentKey.FindAllStringSubmatch(fragment.Text, -1)
	for _, match := range components {
		prefix, agent, role, name := match[0], match[1], match[2], match[3]
		setDefault(agent+"."+role, name)
		if valueOf(file, prefix+"type") == "" {
			for _, pair := range definition(fragment.Page, prefix, earlier) {
				setDefault(pair[1], pair[2])
			}
		}
		for key, value := range requiredKeys[role+" "+valueOf(file, prefix+"type")] {
			setDefault(prefix+key, value)
		}
	}
	for _, match := range components {
		agent := match[1]
		setDefault(agent+".sources", "filler")
		setDefault(agent+".sinks", "filler")
		source, sink := agent+".sources."+valueOf(file, agent+".sources"), agent+".sinks."+valueOf(file, agent+".sinks")
		setDefault(agent+".channels", cmp.Or(valueOf(file, source+".channels"), valueOf(file, sink+".channel"), "c1"))
		channel := valueOf(file, agent+".channels")
		setDefault(agent+".channels."+channel+".type", "file")
		setDefault(source+".type", "embedded")
		setDefault(source+".channels", channel)
		setDefault(sink+".type", "null")
		setDefault(sink+".channel", channel)
	}
	return file
}

// definition returns the keys of a component, each as a match of key and value, from the
// page's last example that gives its type. The keys of its interceptors and columns are
// left out, since a fragment replaces those.
func definition(page, prefix string, earlier []manual.Example) [][]string {
	for _, e := range slices.Backward(earlier) {
		if e.Page == page && valueOf(e.Text, prefix+"type") != "" {
			pairs := regexp.MustCompile(`(?m)^(`+regexp.QuoteMeta(prefix)+`\S+) = (.*)`).FindAllStringSubmatch(e.Text, -1)
			return slices.DeleteFunc(pairs, func(pair []string) bool { return replaced.MatchString(pair[1]) })
		}
	}
	return nil
}

func valueOf(file, key string) string {
	_, rest, _ := strings.Cut("\n"+file, "\n"+key+" = ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// writeStandIns writes the files that the examples name and check reads. The replacer
// points an example at them.
func writeStandIns(t *testing.T, dir string) *strings.Replacer {
	t.Helper()
	for _, secret := range []string{"backend-token", "clickhouse", "ingest-token", "lake"} {
		writeFile(t, filepath.Join(dir, secret), "secret")
	}
	writeFile(t, filepath.Join(dir, "krb5.conf"), "[libdefaults]\ndefault_realm = EXAMPLE.COM\n")
	writeFile(t, filepath.Join(dir, "hdfs-site.xml"), "<configuration><property><name>dfs.namenode.kerberos.principal</name>"+
		"<value>nn/_HOST@EXAMPLE.COM</value></property></configuration>")

	keys := keytab.New()
	require.NoError(t, keys.AddEntry("flume/localhost", "EXAMPLE.COM", "secret", time.Now(), 1, etypeID.AES128_CTS_HMAC_SHA1_96))
	data, err := keys.Marshal()
	require.NoError(t, err)
	writeFile(t, filepath.Join(dir, "flume.keytab"), string(data))

	ca := testcert.NewCA()
	truststore, err := ca.WriteTruststore(dir, testcert.PEM)
	require.NoError(t, err)
	keystore, err := ca.Server().WriteKeystore(dir, testcert.PEM)
	require.NoError(t, err)

	return strings.NewReplacer(
		"/run/secrets", filepath.ToSlash(dir),
		"/var/log/app", filepath.ToSlash(dir),
		"= logs/", "= "+filepath.ToSlash(dir)+"/",
		"/etc/security", filepath.ToSlash(dir),
		"/etc/flume/truststore.jks", filepath.ToSlash(truststore),
		"/etc/millrace/trust.jks", filepath.ToSlash(truststore),
		"/etc/flume/agent.pem", filepath.ToSlash(keystore),
		"/usr/local/bin/secret", "echo",
		"_HOST", "localhost", // so that no name is looked up
	)
}
