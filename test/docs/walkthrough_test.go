//go:build unix

package docs

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/loopback"
	"example.com/millrace/agent/test/internal/manual"
	"example.com/millrace/internal/testlog"
)

// longRunning matches the commands that a reader leaves running in a terminal.
var longRunning = regexp.MustCompile(`^(\./)?millrace (agent|listen)\b`)

// A page's walkthrough is its blocks that follow "<!-- save: NAME -->" or "<!-- run -->".
func TestEveryWalkthroughRuns(t *testing.T) {
	t.Parallel()
	walkthroughs := map[string][]manual.Example{}
	for _, e := range manual.Examples(t) {
		if e.Directive != "" {
			walkthroughs[e.Page] = append(walkthroughs[e.Page], e)
		}
	}
	require.NotEmpty(t, walkthroughs)
	for page, steps := range walkthroughs {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			term := newTerminal(t)
			for _, step := range steps {
				term.follow(t, step)
			}
		})
	}
}

// A terminal runs commands in a temporary home directory, with free ports in place of the manual's.
type terminal struct {
	dir   string
	ports *strings.Replacer
}

func newTerminal(t *testing.T) terminal {
	t.Helper()
	dir := t.TempDir()
	self, err := os.Executable()
	require.NoError(t, err)
	require.NoError(t, os.Symlink(self, filepath.Join(dir, "millrace")))

	free, err := loopback.FreePorts(3)
	require.NoError(t, err)
	ports := strings.NewReplacer(
		"41414", free[0], "44444", free[1], "34545", free[2],
		"millrace listen", "millrace listen 127.0.0.1:"+free[0],
	)

	require.NoError(t, os.MkdirAll(filepath.Join(dir, "examples/agents"), 0o700))
	for _, name := range []string{"README.md", "examples/agents/first.conf"} {
		text, err := fs.ReadFile(manual.Repository, name)
		require.NoError(t, err)
		writeFile(t, filepath.Join(dir, name), ports.Replace(string(text)))
	}
	return terminal{dir, ports}
}

func (term terminal) follow(t *testing.T, step manual.Example) {
	t.Helper()
	step.Text = term.ports.Replace(step.Text)
	if name, save := strings.CutPrefix(step.Directive, "save: "); save {
		writeFile(t, filepath.Join(term.dir, name), step.Text)
		return
	}
	require.Equal(t, "run", step.Directive, step)
	for _, line := range commandsOf(step) {
		switch {
		case strings.HasPrefix(line, "go build "): // the binary is there, and test/install runs this line
		case longRunning.MatchString(line):
			term.start(t, strings.TrimSuffix(line, "&"))
		default:
			term.run(t, line)
		}
	}
}

// run repeats a command until it succeeds, since a reader would give the agent time to catch up.
func (term terminal) run(t *testing.T, line string) {
	t.Helper()
	var output []byte
	err := agentproc.Poll(t.Context(), func() (bool, error) {
		var failure error
		output, failure = term.command(line).CombinedOutput()
		return failure == nil, nil
	})
	require.NoError(t, err, "%s\n%s", line, output)
}

// start leaves a command running until the test ends, and requires it to stop cleanly then.
func (term terminal) start(t *testing.T, line string) {
	t.Helper()
	var log testlog.Buffer
	cmd := term.command("exec " + line)
	cmd.Stdout, cmd.Stderr = &log, &log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		assert.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		assert.NoError(t, cmd.Wait(), "%s\n%s", line, log.String())
	})
	require.NoError(t, agentproc.Poll(t.Context(), func() (bool, error) { return log.String() != "", nil }), line)
}

func (term terminal) command(line string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.SysProcAttr = term.dir, agentproc.KillWithParent()
	cmd.Env = []string{
		"HOME=" + term.dir, "STATE_DIRECTORY=" + filepath.Join(term.dir, "state"),
		"PATH=" + term.dir + ":" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true",
	}
	return cmd
}
