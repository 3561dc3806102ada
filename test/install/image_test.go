//go:build install

package install

import (
	"crypto/x509"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/internal/testlog"
)

// imageConf files a container's log by the date in a zone that only the image has.
const imageConf = `
a1.sources = r
a1.channels = c
a1.sinks = k
a1.sources.r.type = kubernetes
a1.sources.r.channels = c
a1.channels.c.type = memory
a1.sinks.k.type = hdfs
a1.sinks.k.channel = c
a1.sinks.k.hdfs.path = file:///var/lib/millrace/%{pod}/%Y-%m-%d
a1.sinks.k.hdfs.timeZone = Pacific/Auckland
a1.sinks.k.hdfs.fileType = DataStream
`

// checkImage unpacks the image with the standard tools, and runs its command in it as its user.
func checkImage(t *testing.T, archive string) {
	t.Helper()
	dir := t.TempDir()
	run(t, dir, "skopeo", "--insecure-policy", "copy", "oci-archive:"+archive, "oci:layout:image")
	run(t, dir, "umoci", "unpack", "--image", "layout:image", "bundle")
	var bundle struct {
		Process struct {
			User      struct{ UID, GID uint32 }
			Args, Env []string
			Cwd       string
		}
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, dir, "bundle/config.json")), &bundle))
	process, root := bundle.Process, filepath.Join(dir, "bundle/rootfs")
	require.NotZero(t, process.User.UID)
	require.True(t, x509.NewCertPool().AppendCertsFromPEM([]byte(read(t, root, "etc/ssl/certs/ca-certificates.crt"))))

	shell(t, root, `umask 022; mkdir -p var/log/pods/shop_web_1/app
		echo 2027-01-01T20:00:00Z stdout F hello > var/log/pods/shop_web_1/app/0.log
		echo '`+imageConf+`' > etc/millrace/flume.conf`)
	var log testlog.Buffer
	agent := exec.CommandContext(t.Context(), process.Args[0], process.Args[1:]...)
	agent.Dir, agent.Env, agent.Stderr = process.Cwd, process.Env, &log
	agent.SysProcAttr = &syscall.SysProcAttr{Chroot: root, Credential: &syscall.Credential{Uid: process.User.UID, Gid: process.User.GID}}
	require.NoError(t, agent.Start(), "changing the root directory and the user needs root")

	require.NoError(t, agentproc.Poll(t.Context(), func() (bool, error) {
		files, err := filepath.Glob(filepath.Join(root, "var/lib/millrace/web/2027-01-02/*"))
		if len(files) == 0 {
			return false, err
		}
		text, _ := os.ReadFile(files[0]) // it may have just been renamed
		return strings.Contains(string(text), "hello\n"), nil
	}), &log)
	require.NoError(t, agent.Process.Signal(syscall.SIGTERM))
	require.NoError(t, agent.Wait(), log.String())
}
