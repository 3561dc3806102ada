//go:build stores && linux

package stores

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/loopback"
	"example.com/millrace/agent/test/internal/storeproc"
)

const password = "correct-horse"

func startClickHouse(t *testing.T) *storeproc.Server {
	t.Helper()
	ports, err := loopback.FreePorts(1)
	require.NoError(t, err)
	s := storeproc.New(t, ports[0])
	user := func(name, password, profile string) string {
		return fmt.Sprintf(`<%s><password>%s</password><profile>%s</profile><quota>default</quota>`+
			`<networks><ip>127.0.0.1</ip></networks></%[1]s>`, name, password, profile)
	}
	writeFile(t, filepath.Join(s.Dir, "users.xml"), `<yandex><profiles><default/><reader><readonly>1</readonly></reader></profiles>`+
		`<quotas><default/></quotas><users>`+user("default", "", "default")+user("millrace", password, "default")+
		user("reader", password, "reader")+`</users></yandex>`)
	writeFile(t, filepath.Join(s.Dir, "config.xml"), `<yandex><logger><level>fatal</level><console>1</console></logger>`+
		`<listen_host>127.0.0.1</listen_host><http_port>`+ports[0]+`</http_port><path>`+s.Dir+`/data/</path>`+
		`<mark_cache_size>67108864</mark_cache_size><users_config>users.xml</users_config></yandex>`)
	s.Args, s.ReadyPath = []string{"clickhouse-server", "--config-file=" + filepath.Join(s.Dir, "config.xml")}, "/ping"
	s.Start()
	return s
}
