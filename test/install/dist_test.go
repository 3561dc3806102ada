//go:build install

package install

import (
	"context"
	"debug/elf"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/manual"
	"example.com/millrace/internal/testlog"
)

func TestTheArchiveThePackageAndTheImageRunAnAgent(t *testing.T) {
	clone, dist := taggedClone(t), t.TempDir()
	run(t, clone, "make", "dist", "DIST="+dist, "TARGETS=linux/"+runtime.GOARCH)
	require.Equal(t, 3, strings.Count(run(t, dist, "sha256sum", "--check", "SHA256SUMS"), ": OK"))

	t.Run("archive", func(t *testing.T) {
		dir := t.TempDir()
		run(t, dir, "tar", "--strip-components=1", "-xf", only(t, dist, "*.tar.gz"))
		binary := filepath.Join(dir, "millrace")
		program, err := elf.Open(binary)
		require.NoError(t, err)
		defer program.Close()
		require.Nil(t, program.Section(".interp"), "the binary is not static")
		require.Contains(t, read(t, dir, "THIRD-PARTY-LICENSES"), "==== github.com/apache/thrift ====")
		require.Contains(t, run(t, dir, binary, "version"), "millrace "+tag+" ")
		require.Contains(t, run(t, dir, binary, "check", "-f", "examples/agents/first.conf"), "0 errors")
		manual.CheckLinks(t, os.DirFS(dir))

		conf := filepath.Join(dir, "flume.conf")
		port := onFreePort(t, read(t, clone, "deploy/debian/flume.conf"), conf)
		carriesALine(t, port, binary, "agent", "-n", "a1", "-f", conf)
	})

	t.Run("image", func(t *testing.T) { checkImage(t, only(t, dist, "*_image.tar")) })

	t.Run("package", func(t *testing.T) {
		root := t.TempDir()
		run(t, root, "dpkg-deb", "--raw-extract", only(t, dist, "*.deb"), ".")
		for path := range strings.FieldsSeq(read(t, root, "DEBIAN/conffiles")) {
			info, err := os.Stat(filepath.Join(root, path))
			require.NoError(t, err)
			require.Equal(t, os.FileMode(0o640), info.Mode(), "%s may hold passwords", path)
		}
		require.Contains(t, run(t, root, "md5sum", "--check", "DEBIAN/md5sums"), "usr/bin/millrace: OK")
		require.Regexp(t, `(?m)^Installed-Size: \d+$`, read(t, root, "DEBIAN/control"))
		require.Contains(t, read(t, root, "DEBIAN/control"), "\nVersion: "+strings.TrimPrefix(tag, "v")+"\n")
		manual.CheckLinks(t, os.DirFS(filepath.Join(root, "usr/share/doc/millrace")))
		unit := read(t, root, "lib/systemd/system/millrace.service")
		require.Contains(t, unit, "\nUser=millrace\n")

		conf := filepath.Join(root, "etc/millrace/flume.conf")
		port := onFreePort(t, read(t, conf), conf)
		start := regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(unit)[1]
		command := run(t, root, "sh", "-c", ". etc/default/millrace; echo "+start)
		carriesALine(t, port, strings.Fields(strings.ReplaceAll(" "+command, " /", " "+root+"/"))...)
	})
}

// carriesALine starts an agent with an empty home and environment, sends it a
// line, sees that in its log, and stops it.
func carriesALine(t *testing.T, port string, command ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var log testlog.Buffer
	agent := exec.CommandContext(ctx, command[0], command[1:]...)
	agent.Dir, agent.Stderr = t.TempDir(), &log
	agent.Env = []string{"HOME=" + agent.Dir}
	require.NoError(t, agent.Start())

	run(t, agent.Dir, "sh", "-c", `echo installed | "$0" send --to "127.0.0.1:$1"`, command[0], port)
	require.NoError(t, agent.Process.Signal(syscall.SIGTERM))
	require.NoError(t, agent.Wait(), log.String())
	require.Contains(t, log.String(), "installed")
}

func onFreePort(t *testing.T, conf, path string) (port string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	port = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(conf, "41414", port)), 0o600))
	return port
}

func only(t *testing.T, dir, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	require.Len(t, paths, 1)
	return paths[0]
}
