package source

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/config"
)

func TestEverySourceRunsAgainAfterItIsClosed(t *testing.T) {
	required := map[string]props{
		"TAILDIR":    taildirProps(t.TempDir(), nil),
		"kubernetes": {"logDir": t.TempDir()},
		"exec":       {"command": "go version"},
		"spooldir":   {"spoolDir": t.TempDir()},
	}
	for _, kind := range Types() {
		t.Run(kind.Name, func(t *testing.T) {
			r, err := build(t, append(kind.Aliases, kind.Name)[0], required[kind.Name])
			require.NoError(t, err)
			assert.Empty(t, r.warnings)
			r.discard = true
			r.run().stop()
			r.run().stop()
		})
	}
}

func TestAKeyThatCannotBeHonouredIsAnError(t *testing.T) {
	for _, tc := range []struct {
		typeName, key string
		props         props
	}{
		{"thrift", "agent-keytab", props{"kerberos": "true", "agent-principal": "flume/a"}},
		{"avro", "kerberos", props{"kerberos": "true"}},
		{"avro", "bind", props{"bind": ""}},
		{"avro", "ipFilterRules", props{"ipFilter": "true"}},
		{"avro", "ipFilterRules", props{"ipFilterRules": "deny:ip:*"}},
		{"avro", "keystore", props{"ssl": "true"}},
		{"netcat", "encoding", props{"encoding": "klingon"}},
		{"netcatudp", "ssl", props{"ssl": "true"}},
		{"netcatudp", "ipFilter", props{"ipFilter": "true"}},
		{"http", "handler", props{"handler": "com.example.XMLHandler"}},
		{"http", "SslContextFactory.needClientAuth", props{"SslContextFactory.needClientAuth": "true"}},
		{"http", "ServerConnector.host", props{"bind": "localhost", "ServerConnector.host": "127.0.0.1"}},
	} {
		_, err := build(t, tc.typeName, tc.props)
		fault, ok := errors.AsType[*config.ConfigError](err)
		require.True(t, ok, "%v: %v", tc.props, err)
		assert.Equal(t, tc.key, fault.Key)
	}
}

func TestAKeyWithNoEffectWarns(t *testing.T) {
	for _, tc := range []struct {
		typeName, key string
		props         props
	}{
		{"avro", "threads", props{"threads": "8", "compression-type": "DEFLATE"}},
		{"avro", "ipFilterRules", props{"ipFilter": "false", "ipFilterRules": "deny:ip:*"}},
		{"thrift", "agent-keytab", props{"agent-keytab": "flume.keytab", "protocol": "BINARY"}},
		{"http", "QueuedThreadPool.maxThreads", props{"QueuedThreadPool.maxThreads": "9", "ServerConnector.idleTimeout": "300"}},
		{"http", "SslContextFactory.needClientAuth", props{"SslContextFactory.needClientAuth": "false"}},
		{"http", keyMandatory, props{keyMandatory: "id"}},
	} {
		r, err := build(t, tc.typeName, tc.props)
		require.NoError(t, err)
		assert.Equal(t, []string{tc.key}, r.warned())
	}
}
