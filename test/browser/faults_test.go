//go:build browser && unix

package browser

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/faults"
)

func TestTheFirstScreenExplainsEachFaultUntilItIsFixed(t *testing.T) {
	t.Parallel()
	millrace, err := agentproc.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	all := faults.All()
	faults.Each(t, millrace, all, func(t *testing.T, trial *faults.Trial) {
		t.Helper()
		// Every other fault is watched from a phone on another host.
		remote := slices.IndexFunc(all, func(f faults.Fault) bool { return f.Name == trial.Name })%2 == 0
		url, size := "http://"+trial.Addr, desktop
		if remote {
			url, size = strings.Replace(url, "127.0.0.1", remoteHost, 1), phone
		}
		b := openTab(t, url, size)
		explained := regexp.MustCompile(fmt.Sprintf(`(?m)^%s %s .*%s.*\n.*\nNext step \w`, trial.Role, trial.Component, regexp.QuoteMeta(trial.Cause)))

		trial.Inject()
		trial.Await("shown", func() (string, bool) {
			text := b.firstScreen()
			return text, explained.MatchString(text)
		})
		assert.Regexp(t, `^\(\d+\) \w+ \w+: `, evaluate[string](b, "document.title"))
		assert.Equal(t, remote, evaluate[bool](b, `document.querySelector("#remote").checkVisibility()`))
		if trial.Role != "agent" {
			b.awaitText(fmt.Sprintf(`[id="%s.%s"]:not([data-tone=good])`, trial.Role, trial.Component), trial.Component)
		}

		trial.Fix()
		trial.Await("cleared", func() (string, bool) {
			text := b.firstScreen()
			return text, text == "" && evaluate[bool](b, `!document.querySelector("[data-tone=warn], [data-tone=bad]")`)
		})
	})
}
