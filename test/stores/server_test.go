//go:build stores && linux

package stores

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/loopback"
)

const (
	nobody   = 65534
	password = "correct-horse"
)

// A server is a store that listens on loopback, and keeps its port and data over a restart.
type server struct {
	t         *testing.T
	addr, dir string
	args, env []string
	readyPath string
	cmd       *exec.Cmd
}

func newServer(t *testing.T, port string) *server {
	t.Helper()
	dir, err := os.MkdirTemp("", "millrace-store") //nolint:usetesting // another user must reach it
	require.NoError(t, err)
	s := &server{t: t, addr: "127.0.0.1:" + port, dir: dir}
	t.Cleanup(func() {
		s.kill()
		require.NoError(t, os.RemoveAll(dir))
	})
	return s
}

func startClickHouse(t *testing.T) *server {
	t.Helper()
	ports, err := loopback.FreePorts(1)
	require.NoError(t, err)
	s := newServer(t, ports[0])
	user := func(name, password, profile string) string {
		return fmt.Sprintf(`<%s><password>%s</password><profile>%s</profile><quota>default</quota>`+
			`<networks><ip>127.0.0.1</ip></networks></%[1]s>`, name, password, profile)
	}
	writeFile(t, filepath.Join(s.dir, "users.xml"), `<yandex><profiles><default/><reader><readonly>1</readonly></reader></profiles>`+
		`<quotas><default/></quotas><users>`+user("default", "", "default")+user("millrace", password, "default")+
		user("reader", password, "reader")+`</users></yandex>`)
	writeFile(t, filepath.Join(s.dir, "config.xml"), `<yandex><logger><level>fatal</level><console>1</console></logger>`+
		`<listen_host>127.0.0.1</listen_host><http_port>`+ports[0]+`</http_port><path>`+s.dir+`/data/</path>`+
		`<mark_cache_size>67108864</mark_cache_size><users_config>users.xml</users_config></yandex>`)
	s.args, s.readyPath = []string{"clickhouse-server", "--config-file=" + filepath.Join(s.dir, "config.xml")}, "/ping"
	s.start()
	return s
}

// startOpenSearch expects the layout of conda-forge's package.
func startOpenSearch(t *testing.T) *server {
	t.Helper()
	program, err := exec.LookPath("opensearch")
	require.NoError(t, err)
	program, err = filepath.EvalSymlinks(program)
	require.NoError(t, err)
	home := filepath.Join(program, "..", "..")
	ports, err := loopback.FreePorts(2)
	require.NoError(t, err)
	s := newServer(t, ports[0])

	require.NoError(t, os.CopyFS(s.dir, os.DirFS(filepath.Join(home, "config"))))
	options := filepath.Join(s.dir, "jvm.options")
	// It could not write the JVM's logs where it is installed.
	writeFile(t, options, regexp.MustCompile(`(?m)^.*logs/.*$`).ReplaceAllString(readFile(t, options), ""))
	s.args = []string{
		program, "-Ediscovery.type=single-node", "-Enetwork.host=127.0.0.1", "-Ehttp.port=" + ports[0], "-Etransport.port=" + ports[1],
		"-Epath.data=" + s.dir + "/data", "-Epath.logs=" + s.dir + "/logs", "-Ecluster.routing.allocation.disk.threshold_enabled=false",
	}
	s.env = []string{
		"OPENSEARCH_PATH_CONF=" + s.dir, "OPENSEARCH_TMPDIR=" + s.dir, "OPENSEARCH_JAVA_HOME=" + filepath.Join(home, "..", "..", "lib", "jvm"),
		"OPENSEARCH_JAVA_OPTS=-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
	}
	s.readyPath = "/_cluster/health?wait_for_status=yellow&timeout=1s"
	s.start()
	return s
}

func (s *server) start() {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "output"))
	require.NoError(s.t, err)
	defer log.Close()
	cmd := exec.Command(s.args[0], s.args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, append(os.Environ(), s.env...), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	if os.Getuid() == 0 { // OpenSearch does not run as root
		require.NoError(s.t, os.Chown(s.dir, nobody, nobody))
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	require.NoError(s.t, cmd.Start())
	s.cmd = cmd
	err = agentproc.Poll(s.t.Context(), func() (bool, error) {
		_, err := s.try(http.MethodGet, s.readyPath, "")
		return err == nil, nil
	})
	require.NoError(s.t, err, readFile(s.t, log.Name()))
}

func (s *server) kill() {
	if s.cmd != nil {
		_ = syscall.Kill(-s.cmd.Process.Pid, syscall.SIGKILL) // fails only if it has exited
		_ = s.cmd.Wait()                                      // reports the kill
		s.cmd = nil
	}
}

func (s *server) try(method, path, body string) (string, error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.addr+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return "", fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	return strings.TrimSpace(string(text)), err
}

func (s *server) call(method, path, body string) string {
	s.t.Helper()
	text, err := s.try(method, path, body)
	require.NoError(s.t, err)
	return text
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}
