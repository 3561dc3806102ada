package docs

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/millrace/agent/test/internal/manual"
)

var (
	// millraceCall finds the arguments of each millrace command in a line.
	millraceCall = regexp.MustCompile(`(?:^|[|(] ?|-- |-u millrace (?:env -C \S+ )?)(?:\./)?millrace ([^|>&#)]*)`)
	// checkoutPath finds the files and packages of the checkout that a line names.
	checkoutPath = regexp.MustCompile(`(?:^go .*? \./|\s((?:examples|deploy)/))([\w/.-]*)`)
)

// commandsOf returns the lines of a shell block, or those that follow a prompt in a transcript.
func commandsOf(e manual.Example) (commands []string) {
	for line := range strings.Lines(strings.ReplaceAll(e.Text, "\\\n", " ")) {
		if command, prompted := strings.CutPrefix(line, "$ "); prompted || e.Language == "sh" {
			commands = append(commands, strings.TrimSpace(command))
		}
	}
	return commands
}

// With --help, a command parses its flags and does nothing else.
func TestEveryMillraceCommandHasValidFlags(t *testing.T) {
	checked := 0
	for _, e := range examplesIn(t, "sh", "") {
		for _, command := range commandsOf(e) {
			for _, call := range manual.Captures(millraceCall, command) {
				args := strings.Fields(strings.ReplaceAll(call, "'", ""))
				output, status := millrace(t, append(args, "--help")...)
				assert.Zero(t, status, "%s: %s\n%s", e, command, output)
				assert.NotContains(t, output, "[command]", "%s: %s names no subcommand that exists", e, command)
				checked++
			}
		}
	}
	assert.Positive(t, checked)
}

func TestEveryPathOfTheCheckoutInACommandExists(t *testing.T) {
	for _, e := range examplesIn(t, "sh") {
		for _, command := range commandsOf(e) {
			for _, match := range checkoutPath.FindAllStringSubmatch(command, -1) {
				_, err := fs.Stat(manual.Repository, path.Clean(strings.TrimSuffix(match[1]+match[2], "...")))
				assert.NoError(t, err, "%s: %s", e, command)
			}
		}
	}
}
