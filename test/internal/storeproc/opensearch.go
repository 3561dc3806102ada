//go:build linux

package storeproc

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/loopback"
)

// StartOpenSearch runs the program opensearch from the PATH. It expects the layout of conda-forge's package.
func StartOpenSearch(t *testing.T) *Server {
	t.Helper()
	program, err := exec.LookPath("opensearch")
	require.NoError(t, err)
	program, err = filepath.EvalSymlinks(program)
	require.NoError(t, err)
	home := filepath.Join(program, "..", "..")
	ports, err := loopback.FreePorts(2)
	require.NoError(t, err)
	s := New(t, ports[0])

	require.NoError(t, os.CopyFS(s.Dir, os.DirFS(filepath.Join(home, "config"))))
	options := filepath.Join(s.Dir, "jvm.options")
	// It could not write the JVM's logs where it is installed.
	text, err := os.ReadFile(options)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(options, regexp.MustCompile(`(?m)^.*logs/.*$`).ReplaceAll(text, nil), 0o644))
	s.Args = []string{
		program, "-Ediscovery.type=single-node", "-Enetwork.host=127.0.0.1", "-Ehttp.port=" + ports[0], "-Etransport.port=" + ports[1],
		"-Epath.data=" + s.Dir + "/data", "-Epath.logs=" + s.Dir + "/logs", "-Ecluster.routing.allocation.disk.threshold_enabled=false",
	}
	s.env = []string{
		"OPENSEARCH_PATH_CONF=" + s.Dir, "OPENSEARCH_TMPDIR=" + s.Dir, "OPENSEARCH_JAVA_HOME=" + filepath.Join(home, "..", "..", "lib", "jvm"),
		"OPENSEARCH_JAVA_OPTS=-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
	}
	s.ReadyPath = "/_cluster/health?wait_for_status=yellow&timeout=1s"
	s.Start()
	return s
}
