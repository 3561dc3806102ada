package hdfs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	hdfsclient "github.com/colinmarc/hdfs/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

// site returns a directory with a core-site.xml, as an editor on Windows saves one.
func site(t *testing.T, properties texts) string {
	t.Helper()
	text := "\uFEFF<?xml version=\"1.0\"?>\r\n<configuration>"
	for name, value := range properties {
		text += fmt.Sprintf("<property><name> %s </name>\r\n<value>\r\n %s\r\n</value></property>", name, value)
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte(text+"</configuration>"), 0o600))
	return dir
}

// install hides this machine's own Hadoop.
func install(t *testing.T, properties texts) {
	t.Helper()
	t.Setenv("HADOOP_CONF_DIR", site(t, properties))
	t.Setenv("HADOOP_USER_NAME", "ann")
}

func TestAPathFindsItsFileSystem(t *testing.T) {
	install(t, texts{
		"fs.defaultFS": "hdfs://${dfs.nameservices}", "dfs.nameservices": "lake", "dfs.ha.namenodes.lake": "a, b",
		"dfs.namenode.rpc-address.lake.a": "nn1:9000", "dfs.namenode.rpc-address.lake.b": "nn2",
	})
	for path, want := range (texts{
		"/logs/%Y":             "hdfs://lake /logs/%Y [nn1:9000 nn2:8020]",
		"hdfs:///logs":         "hdfs://lake /logs [nn1:9000 nn2:8020]",
		"HDFS://lake":          "hdfs://lake / [nn1:9000 nn2:8020]",
		"logs":                 "hdfs://lake /user/ann/logs [nn1:9000 nn2:8020]",
		"hdfs://other/%{h}":    "hdfs://other /%{h} [other:8020]",
		"hdfs://[::1]:9000/x/": "hdfs://[::1]:9000 /x/ [[::1]:9000]",
	}) {
		var h hadoop
		loc, err := h.resolve(path)
		require.NoError(t, err, path)
		c, err := h.newCluster(loc.root, nil)
		require.NoError(t, err, path)
		assert.Equal(t, want, fmt.Sprint(loc.root, " ", loc.base+loc.pattern, " ", c.options.Addresses))
	}
}

func TestTheConfDirectoryComesBeforeHadoopsOwn(t *testing.T) {
	install(t, texts{"fs.defaultFS": "hdfs://installed", "dfs.replication": "2", "dfs.client.use.datanode.hostname": "TRUE"})
	dir := site(t, texts{"fs.defaultFS": "hdfs://own", "dfs.blocksize": "64M", "fs.permissions.umask-mode": "u=rwx,g=rx,o="})
	s, _, err := build(component.Setup{ConfDir: dir}, texts{keyPath: "/logs"})
	require.NoError(t, err)
	assert.Equal(t, "hdfs://own", s.root)
	c, err := s.newCluster(s.root, nil)
	require.NoError(t, err)
	assert.Equal(t, fileDefaults{replication: 2, blockSize: 64 << 20, umask: 0o027}, c.defaults)
	assert.True(t, c.options.UseDatanodeHostname)
}

func TestWhatCannotWorkIsRefusedByKey(t *testing.T) {
	kerberized := texts{"hadoop.security.authentication": "kerberos", "dfs.namenode.kerberos.principal": "nn/_HOST@R"}
	for name, tc := range map[string]struct {
		keys, site texts
		key, says  string
	}{
		"other scheme":      {texts{keyPath: "abfs://bucket/x"}, nil, keyPath, "abfs"},
		"other default":     {texts{keyPath: "/x"}, texts{"fs.defaultFS": "viewfs://all"}, keyPath, "viewfs"},
		"no NameNode":       {texts{keyPath: "hdfs:///x"}, nil, keyPath, "HADOOP_CONF_DIR"},
		"bare nameservice":  {nil, texts{"dfs.nameservices": "nn"}, keyPath, "dfs.namenode.rpc-address"},
		"header as server":  {texts{keyPath: "hdfs://%{host}/x"}, nil, keyPath, "no escape sequences"},
		"two slashes":       {texts{keyPath: "file://data/x"}, nil, keyPath, "three slashes"},
		"colon":             {texts{keyFilePrefix: "%H:%M"}, nil, keyPath, "':'"},
		"bad block size":    {nil, texts{"dfs.blocksize": "big"}, keyPath, "dfs.blocksize"},
		"RPC protection":    {nil, texts{"hadoop.rpc.protection": "private"}, keyPath, `"private"`},
		"data protection":   {nil, texts{"dfs.data.transfer.protection": "private"}, keyPath, "dfs.data.transfer.protection"},
		"broken XML":        {nil, texts{"a": "<"}, keyPath, "XML"},
		"lzo":               {texts{keyCodec: "lzop"}, nil, keyCodec, "lzop"},
		"stream with codec": {texts{keyFileType: "DataStream", keyCodec: "gzip"}, nil, keyCodec, "CompressedStream"},
		"missing codec":     {texts{keyFileType: "CompressedStream"}, nil, keyCodec, "not set"},
		"write format":      {texts{keyWriteFormat: "Json"}, nil, keyWriteFormat, "Writable or Text"},
		"zone":              {texts{"hdfs.timeZone": "Mars/Olympus"}, nil, "hdfs.timeZone", "Mars"},
		"rounding":          {texts{keyRound: "true", keyRoundUnit: "hour", keyRoundValue: "25"}, nil, keyRoundValue, "24"},
		"no keytab":         {texts{keyPrincipal: "flume"}, kerberized, keyKeytab, "not set"},
		"no login":          {nil, kerberized, keyPrincipal, "uses Kerberos"},
		"no service":        {texts{keyPrincipal: "flume", keyKeytab: "k"}, nil, keyPrincipal, "dfs.namenode.kerberos.principal"},
		"local proxy":       {texts{keyPath: "file:///x", keyProxyUser: "etl"}, nil, keyProxyUser, "another user"},
	} {
		t.Run(name, func(t *testing.T) {
			install(t, tc.site)
			keys := texts{keyPath: "hdfs://nn/x"}
			maps.Copy(keys, tc.keys)
			_, _, err := build(component.Setup{}, keys)
			var wrong *config.ConfigError
			require.ErrorAs(t, err, &wrong)
			assert.Equal(t, tc.key, wrong.Key)
			assert.ErrorContains(t, err, tc.says)
		})
	}
}

func TestAProxyUserWithNoSchemeSaysWhereHadoopWasLookedFor(t *testing.T) {
	installed, own := t.TempDir(), t.TempDir()
	t.Setenv("HADOOP_CONF_DIR", installed)
	t.Setenv("HADOOP_HOME", "")
	_, _, err := build(component.Setup{ConfDir: own}, texts{keyPath: "/logs", keyProxyUser: "etl"})
	require.ErrorContains(t, err, "was not found in "+own+" or "+installed)

	install(t, texts{"dfs.replication": "2"})
	_, _, err = build(component.Setup{}, texts{keyPath: "/logs", keyProxyUser: "etl"})
	require.ErrorContains(t, err, "does not set fs.defaultFS")
}

func TestWhatFlumeIgnoresGetsAWarning(t *testing.T) {
	install(t, nil)
	_, warnings, err := build(component.Setup{}, texts{
		keyPath: "/logs", keyFilePrefix: "%q", keyRoundValue: "10", keySerializer: "avro_event",
		"hdfs.serializer": "text", "hdfs.rollTimerPoolSize": "2",
	})
	require.NoError(t, err)
	var keys []string
	for _, w := range warnings {
		keys = append(keys, w.Key)
	}
	assert.ElementsMatch(t, []string{keyPath, keyFilePrefix, keyRoundValue, keySerializer, "hdfs.serializer", "hdfs.rollTimerPoolSize"}, keys)
}

func TestAFlowThatCanSupplyNoTimestampGetsAWarning(t *testing.T) {
	tail := component.FlowSource{Type: "TAILDIR", Interceptors: []string{"host"}, Feeds: true}
	for name, tc := range map[string]struct {
		clock   bool
		sources []component.FlowSource
		warned  bool
	}{
		"files alone":         {false, []component.FlowSource{tail, {Type: "avro"}}, true},
		"the clock":           {true, []component.FlowSource{tail}, false},
		"an interceptor":      {false, []component.FlowSource{{Type: "exec", Interceptors: []string{"timestamp"}, Feeds: true}}, false},
		"another agent":       {false, []component.FlowSource{tail, {Type: "avro", Feeds: true}}, false},
		"a channel by itself": {false, nil, false},
	} {
		s, _, err := build(component.Setup{}, texts{keyPath: "file:///logs/%Y", keyUseClock: fmt.Sprint(tc.clock)})
		require.NoError(t, err)
		assert.Equal(t, tc.warned, len(s.Inspect(component.Flow{Sources: tc.sources})) > 0, name)
		assert.Equal(t, !tc.clock, strings.Contains(fmt.Sprint(s.Differences().Applicable()), "timestamp"), name)
	}
}

func TestTheAdviceOnTimestampsHasLinesThatKeepInterceptorsAndTimes(t *testing.T) {
	s, _, err := build(component.Setup{}, texts{keyPath: "file:///logs/%Y"})
	require.NoError(t, err)
	warnings := s.Inspect(component.Flow{Sources: []component.FlowSource{
		{Type: "exec", Interceptors: []string{"host"}, InterceptorNames: []string{"arrival"}, KeyPrefix: "a1.sources.r1.", Feeds: true},
	}})
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0].Message, `
    a1.sources.r1.interceptors = arrival arrival2
    a1.sources.r1.interceptors.arrival2.type = timestamp
    a1.sources.r1.interceptors.arrival2.preserveExisting = true`)
}

func TestAZoneThatFlumeTakesForGMTIsNamedAsADifference(t *testing.T) {
	for zone, differs := range map[string]bool{"UTC+8": true, "+08:00": true, "UTC+0": false, "GMT+8": false, "CTT": false, "PST": false} {
		s, warnings, err := build(component.Setup{}, texts{keyPath: "file:///logs/%Y", keyTimeZone: zone})
		require.NoError(t, err)
		assert.Equal(t, differs, strings.Contains(fmt.Sprint(warnings), "GMT+08:00"), zone)
		assert.Equal(t, differs, strings.Contains(fmt.Sprint(s.Differences().Applicable()), "uses GMT"), zone)
	}
}

func TestDifferencesIncludeTheSerializers(t *testing.T) {
	for fileType, codec := range map[string]string{"DataStream": "", "CompressedStream": "gzip"} {
		s, _, err := build(component.Setup{}, texts{keyPath: "file:///logs", keyFileType: fileType, keyCodec: codec, keySerializer: "header_and_text"})
		require.NoError(t, err)
		assert.Contains(t, fmt.Sprint(s.Differences().Applicable()), "Headers are written in UTF-8", fileType)
	}
}

func TestAnErasureCodedDirectoryIsRefused(t *testing.T) {
	for text, refused := range map[string]bool{`{}`: false, `{"ecPolicy":{"id":0}}`: false, `{"ecPolicy":{"id":1}}`: true} {
		status := new(hdfsclient.FileStatus) // the policy's type is internal to the client
		require.NoError(t, json.Unmarshal([]byte(text), status))
		err := checkReplicated("/logs", status)
		assert.Equal(t, refused, errors.Is(err, errUnsupported), text)
	}
}

func TestAProbeChecksTheFixedDirectoryAndCreatesNothing(t *testing.T) {
	dir := filepath.ToSlash(t.TempDir())
	require.NoError(t, os.WriteFile(dir+"/file", nil, 0o600))
	for below, works := range map[string]bool{"/new/logs": true, "/file/logs": false} {
		s, _, err := build(component.Setup{}, texts{keyPath: "file:" + dir + below + "/day=%d"})
		require.NoError(t, err)
		findings := s.Probe(t.Context())
		require.Len(t, findings, 1)
		assert.Equal(t, "directory file://"+dir+below, findings[0].Target)
		assert.Equal(t, works, findings[0].Err == nil, below)
	}
	assert.NoDirExists(t, dir+"/new")
}

func TestANameNodeThatNeverRespondsTimesOut(t *testing.T) {
	install(t, nil)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	s, _, err := build(component.Setup{StateDir: t.TempDir()}, texts{keyPath: "hdfs://" + listener.Addr().String() + "/x", keyCallTimeout: "50"})
	require.NoError(t, err)
	require.ErrorContains(t, s.Open(t.Context()), keyCallTimeout)

	s.callTimeout = 0
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, s.Probe(ctx)[0].Err, context.Canceled)
}

func TestAWebPortIsNotTakenForANameNode(t *testing.T) {
	install(t, nil)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_ = conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	s, _, err := build(component.Setup{}, texts{keyPath: "hdfs://" + listener.Addr().String() + "/x"})
	require.NoError(t, err)
	require.ErrorContains(t, s.Probe(t.Context())[0].Err, "not its web port")
}

func FuzzSiteValues(f *testing.F) {
	for _, seed := range []string{"022", "u=rwx,go=", "128m", "${a}${a}", "${env.UNSET:-3}", "hdfs://nn:1/%Y", "C:/logs"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		conf := siteConf{"a": text}
		assert.LessOrEqual(t, len(conf.expand(strings.ReplaceAll(text, "env.", ""), nil)), 21*len(text))
		umask, _ := parseUmask(text)
		assert.LessOrEqual(t, umask, fs.ModePerm)
		n, _ := conf.number("a", 1000)
		assert.True(t, 0 <= n && n <= 1000)
		_, _, path := splitURI(text)
		assert.True(t, strings.HasSuffix(text, path))
	})
}
