package hdfs

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/s3/s3test"
	"example.com/millrace/config"
)

func TestObjectsAreWrittenWithHadoopsSettings(t *testing.T) {
	store, endpoint := s3test.Start(t)
	confDir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(confDir, "core-site.xml"), []byte(`<configuration>
		<property name="fs.defaultFS" value="s3a://lake"/><property name="fs.s3a.bucket.lake.endpoint" value="`+endpoint+`"/>
		<property name="fs.s3a.access.key" value="site-key"/><property name="fs.s3a.secret.key" value="s"/></configuration>`), 0o600))
	s, warnings, err := build(component.Setup{StateDir: t.TempDir(), ConfDir: confDir},
		config.Properties{keyPath: "/logs/%{b}", keyFileType: "CompressedStream", keyCodec: "gzip"})
	require.NoError(t, err)
	require.Empty(t, warnings)
	for _, finding := range s.Probe(t.Context()) {
		require.NoError(t, finding.Err)
	}
	require.Empty(t, store.Objects())

	require.NoError(t, s.Open(t.Context()))
	defer func() { require.NoError(t, s.Close(t.Context())) }()
	taken := true
	store.Inject(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.Method == http.MethodPut && taken {
			taken = false
			s3test.Refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
			return
		}
		store.ServeHTTP(w, r)
	})
	bodies := numbers(0, 500)
	r := &harness{sink: s, t: t}
	r.commit(bodies...)
	require.Len(t, store.Objects(), 1, "Flume's default roll keys would give 50")
	for key, object := range store.Objects() {
		require.Regexp(t, `^logs/FlumeData\.\d{19}\.gz$`, key)
		require.Equal(t, strings.Join(bodies, "\n")+"\n", gunzip(t, string(object.Data)))
		require.Contains(t, object.Header.Get("Authorization"), "=site-key/")
	}
}

func TestAMissingBucketKeepsTheSinkClosed(t *testing.T) {
	_, endpoint := s3test.Start(t)
	s, _, err := build(component.Setup{StateDir: t.TempDir()}, config.Properties{keyPath: "s3://other/x", "fs.s3a.endpoint": endpoint})
	require.NoError(t, err)
	require.ErrorContains(t, s.Open(t.Context()), "NoSuchBucket")
	require.ErrorContains(t, s.Probe(t.Context())[0].Err, "NoSuchBucket")
}

func TestWrongS3KeysAreErrors(t *testing.T) {
	for _, tc := range []struct {
		keys config.Properties
		key  string
	}{
		{texts{keyPath: "s3a://key:hunter2@lake/x"}, keyPath},
		{texts{keyPath: "s3a://key:hunter2/more@lake/x"}, keyPath},
		{texts{keyPath: "s3a://%{bucket}/x"}, keyPath},
		{texts{keyPath: "s3a:///x"}, keyPath},
		{texts{keyPath: "s3a://lake/" + strings.Repeat("x", 1000)}, keyPath},
		{texts{keyPath: "s3a://lake", keyProxyUser: "etl"}, keyProxyUser},
		{texts{keyPath: "s3a://lake", "fs.s3a.encryption.algorithm": ""}, "fs.s3a.encryption.algorithm"},
		{texts{keyPath: "file:///x", "fs.s3a.encryption.algorithm": "AES256"}, "fs.s3a.encryption.algorithm"},
	} {
		_, _, err := build(component.Setup{}, tc.keys)
		var wrong *config.ConfigError
		require.ErrorAs(t, err, &wrong, tc.keys)
		require.Equal(t, tc.key, wrong.Key)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

type sizedChannel struct {
	component.Channel
	fill component.Fill
}

func (c sizedChannel) Fill() component.Fill { return c.fill }

func TestWhatForcesTinyObjectsGetsAWarning(t *testing.T) {
	for _, tc := range []struct {
		keys texts
		fill component.Fill
		want []string
	}{
		{nil, component.Fill{Capacity: 100_000, ByteCapacity: 256 << 20}, nil},
		{texts{keyRollCount: "10", keyRollSize: "1024"}, component.Fill{}, []string{keyRollCount, keyRollSize}},
		{texts{keyRollInterval: "3600"}, component.Fill{}, []string{keyRollInterval}},
		{nil, component.Fill{Capacity: 1000}, []string{keyPath}},
		{nil, component.Fill{ByteCapacity: 800_000}, []string{keyPath}},
	} {
		keys := config.Properties{keyPath: "s3a://lake/x"}
		maps.Copy(keys, tc.keys)
		s, warnings, err := build(component.Setup{}, keys)
		require.NoError(t, err)
		var got []string
		for _, w := range append(warnings, s.Inspect(component.Flow{Drained: sizedChannel{fill: tc.fill}})...) {
			got = append(got, w.Key)
		}
		require.Equal(t, tc.want, got)
	}
}
