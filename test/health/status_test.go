//go:build unix

package health

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/faults"
)

// A statusCommand runs "millrace status" on a trial's agent, with no flags.
type statusCommand struct {
	t        *testing.T
	millrace agentproc.Binary
	trial    *faults.Trial
}

func (s statusCommand) run() (lines []string, exitStatus int) {
	cmd := exec.CommandContext(s.t.Context(), string(s.millrace), "status")
	cmd.Env = append(cmd.Environ(), "STATE_DIRECTORY="+s.trial.StateDir)
	out, err := cmd.Output()
	require.NotNil(s.t, cmd.ProcessState, err)
	lines = strings.Split(string(out), "\n")
	for _, line := range lines {
		require.LessOrEqual(s.t, utf8.RuneCountInString(line), 80, line)
	}
	return lines, cmd.ProcessState.ExitCode()
}

// namesTheFault looks for one entry with the component, the cause and a next step.
func (s statusCommand) namesTheFault() (seen string, ok bool) {
	lines, exitStatus := s.run()
	seen = strings.Join(lines, "\n")
	want := regexp.MustCompile(fmt.Sprintf(`^[A-Z]+ %s %s\b.* Cause .*%s.* Next \w`, s.trial.Role, s.trial.Component, regexp.QuoteMeta(s.trial.Cause)))
	for entry := range strings.SplitSeq(seen, "\n\n") {
		ok = ok || want.MatchString(strings.Join(strings.Fields(entry), " "))
	}
	return seen, ok && exitStatus == 1
}

func (s statusCommand) isClear() (seen string, ok bool) {
	lines, exitStatus := s.run()
	seen = strings.Join(lines, "\n")
	return seen, exitStatus == 0 && !strings.Contains(seen, " Cause ")
}
