package rpcclient_test

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/rpcclient"
)

func TestClientTypeChoosesTheClient(t *testing.T) {
	for name, want := range map[string]rpcclient.RpcClient{
		"":        &rpcclient.AvroRpcClient{},
		"DEFAULT": &rpcclient.AvroRpcClient{},
		"org.apache.flume.api.NettyAvroRpcClient":     &rpcclient.AvroRpcClient{},
		"Thrift # legacy":                             &rpcclient.ThriftRpcClient{},
		"org.apache.flume.api.ThriftRpcClient":        &rpcclient.ThriftRpcClient{},
		"failover":                                    &rpcclient.FailoverRpcClient{},
		"org.apache.flume.api.FailoverRpcClient":      &rpcclient.FailoverRpcClient{},
		"DEFAULT_LOADBALANCE":                         &rpcclient.LoadBalancingRpcClient{},
		"org.apache.flume.api.LoadBalancingRpcClient": &rpcclient.LoadBalancingRpcClient{},
	} {
		r := &rig{T: t}
		client := r.client(props{"hosts": "a.test:1", "client.type": name})
		require.IsType(t, want, client, name)
		require.Equal(t, 100, client.BatchSize())
		require.Equal(t, 15<<20, rpcclient.MaxEventSize(client))
	}
	require.IsType(t, &rpcclient.ThriftRpcClient{}, (&rig{T: t}).client(props{"hosts": "a.test:1", "transport": "thrift"}))
}

func TestAWrongPropertyNamesItsKeyItsValueAndWhatIsValid(t *testing.T) {
	for _, tc := range []struct {
		key, value, want string
		others           props
	}{
		{"client.type", "com.example.Client", "default_failover", nil},
		{"transport", "grpc", "thrift", nil},
		{"transport", "avro", "thrift", props{"client.type": "thrift"}},
		{"hosts", "a.test:http", "host:port", nil},
		{"batch-size", "0", "1", nil},
		{"batch-size", "many", "whole number", nil},
		{"connect-timeout", "0", "1ms", nil},
		{"request-timeout", "soon", "milliseconds", nil},
		{"max-attempts", "0", "1", nil},
		{"failback", "yes", "true or false", nil},
		{"host-selector", "com.example.Nearest", "round_robin", nil},
		{"maxBackoff", "-1", "0", nil},
		{"maxConnections", "0", "1", nil},
		{"max-event-size", "2GiB", "1", nil},
		{"protocol", "json", "compact", nil},
		{"compression-type", "gzip", "deflate", nil},
		{"compression-type", "deflate", "only Avro", props{"transport": "thrift"}},
		{"compression-level", "10", "9", nil},
		{"kerberos", "true", "false", nil},
	} {
		t.Run(tc.key+"="+tc.value, func(t *testing.T) {
			client, err := rpcclient.New(merge(props{"hosts": "a.test:1"}, tc.others, props{tc.key: tc.value}))
			require.Nil(t, client)
			var wrong *rpcclient.ConfigError
			require.ErrorAs(t, err, &wrong)
			require.Equal(t, tc.key, wrong.Key)
			require.Equal(t, tc.value, wrong.Value)
			require.Contains(t, wrong.Want, tc.want)
		})
	}
}

func TestEveryWrongPropertyIsListed(t *testing.T) {
	_, err := rpcclient.New(props{"batch-size": "x", "kerberos": "true"})
	for _, key := range []string{"hosts", "batch-size", "kerberos"} {
		require.ErrorContains(t, err, key)
	}
}

func TestTLSSettingsAreNeverIgnored(t *testing.T) {
	_, err := rpcclient.New(props{"hosts": "a.test:1", "truststore": "ca.jks"})
	require.ErrorContains(t, err, "ssl = true")

	option := rpcclient.WithTLSConfig(&tls.Config{})
	for _, p := range []props{{"ssl": "false"}, {"ssl": "true", "truststore": "ca.jks"}} {
		_, err = rpcclient.New(merge(props{"hosts": "a.test:1"}, p), option)
		require.ErrorContains(t, err, "WithTLSConfig")
	}
	(&rig{T: t}).client(props{"hosts": "a.test:1", "ssl": "true"}, option)
}

func TestDoubtfulSettingsAreLogged(t *testing.T) {
	for want, p := range map[string]props{
		"batch-size":   {"batchsize": "5"},
		"key=hosts":    {"hosts": "a.test:1 b.test:2"},
		"key=protocol": {"protocol": "binary"},
		"key=hosts.h2": {"hosts.h2": "b.test:2"},
	} {
		r := &rig{T: t}
		r.client(merge(props{"hosts": "a.test:1", "maxIoWorkers": "8"}, p))
		require.Contains(t, r.logs.String(), want)
		require.Equal(t, 1, countLines(r, "\n"))
	}
}

func TestAPropertiesFileAsUsersSaveItConfiguresAClient(t *testing.T) {
	r := &rig{T: t}
	a, b := r.server(), r.server()
	path := filepath.Join(t.TempDir(), "client.properties")
	require.NoError(t, os.WriteFile(path, []byte("\ufeff# 客户端\r\n  Client.Type : DEFAULT_LOADBALANCE \r\n\r\n"+
		"hosts = h1 \\\r\n   h2\r\nhosts.h1="+a.Addr()+"\r\nhosts.h2 = "+b.Addr()+" # spare\r\nBATCH-SIZE 7"), 0o600))

	loaded, err := rpcclient.LoadProperties(path)
	require.NoError(t, err)
	client := r.client(loaded)
	r.send(client, "1", "2")
	require.Equal(t, 7, client.BatchSize())
	require.Equal(t, []string{"2"}, bodies(b))
	require.Empty(t, r.logs.String())
}

func TestOneLineConstructors(t *testing.T) {
	r := &rig{T: t}
	s := r.server()
	avro, err := rpcclient.NewAvro(s.Addr())
	require.NoError(t, err)
	defer avro.Close()
	thrift, err := rpcclient.NewThrift(s.Addr())
	require.NoError(t, err)
	defer thrift.Close()
	r.send(avro, "a")
	r.send(thrift, "t")
	require.Equal(t, []string{"a", "t"}, bodies(s))

	_, err = rpcclient.NewAvro("localhost")
	require.ErrorContains(t, err, "host:port")
}

func TestAWindowsPathWithSingleBackslashesIsExplained(t *testing.T) {
	_, err := rpcclient.New(props{"hosts": "a.test:1", "ssl": "true", "truststore": "C:\flume\trust.jks"})
	require.ErrorContains(t, err, `write \\ for a backslash`)
}
