//go:build install

package install

import (
	"context"
	"debug/elf"
	"fmt"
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

	"example.com/millrace/internal/testlog"
	"example.com/millrace/testserver"
)

func TestTheArchiveAndThePackageRunAnAgent(t *testing.T) {
	dist := t.TempDir()
	run(t, "../..", "make", "dist", "DIST="+dist, "TARGETS=linux/"+runtime.GOARCH)
	require.Equal(t, 2, strings.Count(run(t, dist, "sha256sum", "--check", "SHA256SUMS"), ": OK"))

	t.Run("archive", func(t *testing.T) {
		dir := t.TempDir()
		run(t, dir, "tar", "--strip-components=1", "-xf", only(t, dist, "*.tar.gz"))
		binary := filepath.Join(dir, "millrace")
		program, err := elf.Open(binary)
		require.NoError(t, err)
		defer program.Close()
		require.Nil(t, program.Section(".interp"), "the binary is not static")
		require.Contains(t, read(t, dir, "THIRD-PARTY-LICENSES"), "==== github.com/apache/thrift ====")
		require.Contains(t, run(t, dir, binary, "check", "-f", "examples/agents/first.conf"), "0 errors")

		conf := filepath.Join(dir, "flume.conf")
		port := onFreePort(t, read(t, "debian", "flume.conf"), conf)
		carriesALine(t, port, binary, "agent", "-n", "a1", "-f", conf)
	})

	t.Run("package", func(t *testing.T) {
		root := t.TempDir()
		run(t, root, "dpkg-deb", "--raw-extract", only(t, dist, "*.deb"), ".")
		for path := range strings.FieldsSeq(read(t, root, "DEBIAN/conffiles")) {
			require.FileExists(t, filepath.Join(root, path))
		}
		require.Contains(t, run(t, root, "md5sum", "--check", "DEBIAN/md5sums"), "usr/bin/millrace: OK")
		require.Regexp(t, `(?m)^Installed-Size: \d+$`, read(t, root, "DEBIAN/control"))
		unit := read(t, root, "lib/systemd/system/millrace.service")
		require.Contains(t, unit, "\nUser=millrace\n")

		conf := filepath.Join(root, "etc/millrace/flume.conf")
		port := onFreePort(t, read(t, conf), conf)
		start := regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(unit)[1]
		command := run(t, root, "sh", "-c", ". etc/default/millrace; echo "+start)
		carriesALine(t, port, strings.Fields(strings.ReplaceAll(" "+command, " /", " "+root+"/"))...)
	})
}

func TestTheReadmeWorksFromACloneAndANewModule(t *testing.T) {
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	clone := t.TempDir()
	run(t, clone, "git", "clone", "--quiet", "file://"+checkout, ".")
	readme := read(t, clone, "README.md")
	find := func(pattern string) string {
		match := regexp.MustCompile(pattern).FindStringSubmatch(readme)
		require.NotNil(t, match, "the README has nothing like %s", pattern)
		return match[1]
	}
	run(t, clone, "sh", "-c", find(`(?m)^(go run .*)`))
	run(t, clone, "sh", "-c", find(`(?m)^(go build .*)`))
	require.Contains(t, run(t, clone, "./millrace", "check", "-f", "examples/agents/first.conf"), "0 errors")

	server, module := testserver.New(t), t.TempDir()
	snippet := regexp.MustCompile(`"collector-[^"]*"`).ReplaceAllString(find("(?s)```go\n(.*?)```"), strconv.Quote(server.Addr()))
	require.Contains(t, snippet, server.Addr())
	require.NoError(t, os.WriteFile(filepath.Join(module, "main.go"), fmt.Appendf(nil, aroundSnippet, snippet), 0o600))
	run(t, module, "go", "mod", "init", "stranger")
	run(t, module, "sh", "-c", strings.Replace(find(`(?m)^(go mod edit .*)`), "/path/to/clone", clone, 1))
	run(t, module, "go", "run", ".")
	require.Len(t, server.Events(), 1)
}

const aroundSnippet = `package main

import (
	"context"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

func main() {
	if err := send(context.Background()); err != nil {
		panic(err)
	}
}

func send(ctx context.Context) error {
%s}
`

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

func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", command, out)
	return string(out)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func only(t *testing.T, dir, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	require.Len(t, paths, 1)
	return paths[0]
}
