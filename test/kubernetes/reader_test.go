//go:build kubernetes

package kubernetes

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cri-client/pkg/logs"

	"example.com/millrace/agent/test/internal/kubelet"
)

func TestTheSourceReadsWhatKubernetesReads(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	words := []string{"", " ", "a", "é", "\t", `"`, `\`, "{", " F ", "stdout", "\x1b[0m", "\r.", strings.Repeat("long", 5000)}
	for name, format := range map[string]func(stream, text string, partial bool) []byte{"cri": kubelet.Entry, "docker": dockerEntry} {
		var file []byte
		for i := range 2000 {
			text := words[random.IntN(len(words))] + words[random.IntN(len(words))]
			file = append(file, format(kubelet.Streams[random.IntN(2)], text, random.IntN(3) == 0 && i > 0)...)
		}
		file = append(append(file, format("stdout", "end", false)...), format("stderr", "end", false)...)
		dir := t.TempDir()
		path, conf := filepath.Join(dir, "0.log"), filepath.Join(dir, "conf")
		require.NoError(t, os.WriteFile(path, file, 0o600))
		require.NoError(t, os.WriteFile(conf, []byte("a.sources=r\na.channels=c\na.channels.c.type=memory\na.sources.r.type=kubernetes\na.sources.r.channels=c"), 0o600))

		var stdout, stderr strings.Builder
		require.NoError(t, logs.ReadLogs(t.Context(), nil, path, "", logs.NewLogOptions(&corev1.PodLogOptions{}, time.Now()), nil, &stdout, &stderr))

		results, err := exec.CommandContext(t.Context(), string(millrace), "test", "-f", conf, "--json", path).Output()
		require.NoError(t, err)
		got := map[string][]byte{}
		for line := range bytes.Lines(results) {
			var e struct {
				Headers map[string]string
				Body    string
			}
			require.NoError(t, json.Unmarshal(line, &e))
			got[e.Headers["stream"]] = append(got[e.Headers["stream"]], e.Body+"\n"...)
		}
		require.Len(t, got, 2, name)
		require.True(t, stdout.String() == string(got["stdout"]) && stderr.String() == string(got["stderr"]), name)
	}
}

func dockerEntry(stream, text string, partial bool) []byte {
	if !partial {
		text += "\n"
	}
	line, _ := json.Marshal(map[string]any{"log": text, "stream": stream, "time": time.Now()}) // none of them can fail
	return append(line, '\n')
}
