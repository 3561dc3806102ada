//go:build install

package install

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/testserver"
)

func TestTheReadmesCommandsWorkInAFreshClone(t *testing.T) {
	clone := taggedClone(t)
	readme := read(t, clone, "README.md")
	commands := find(t, readme, "(?s)```sh\n(.*?)```")
	require.Contains(t, commands, "go test work")
	// The tests take minutes, and .ci/run has begun with this very command.
	shell(t, clone, strings.Replace(commands, "go test work", "go list work", 1))

	shell(t, clone, find(t, readme, `(?m)^(go build .*) *$`)+" && ./millrace check -f examples/agents/first.conf")
	require.Empty(t, run(t, clone, "git", "status", "--porcelain"))
}

func TestATaggedCheckoutBuildsWithItsVersion(t *testing.T) {
	clone := taggedClone(t)
	run(t, clone, "make", "build")
	require.Contains(t, run(t, clone, "./millrace", "version"), "millrace "+tag+" ")

	run(t, clone, "git", "tag", "cmd/millrace/"+tag)
	run(t, clone, "go", "build", "-buildvcs=true", "./cmd/millrace")
	require.Contains(t, run(t, clone, "./millrace", "version"), "millrace "+tag+" ")
}

const olderProgram = `package main

import (
	_ "github.com/prometheus/client_golang/prometheus/promhttp"
	_ "github.com/spf13/cobra"
	_ "github.com/twmb/franz-go/pkg/kgo"
	_ "github.com/twmb/franz-go/pkg/sasl/scram"
)
`

const olderModule = `module older

go 1.25

require (
	github.com/prometheus/client_golang v1.19.1
	github.com/spf13/cobra v1.8.0
	github.com/twmb/franz-go v1.17.0
)
`

func TestAddingTheSDKUpgradesNothing(t *testing.T) {
	clone, program := taggedClone(t), t.TempDir()
	write(t, program, "go.mod", olderModule)
	write(t, program, "libraries.go", olderProgram)
	run(t, program, "go", "mod", "tidy")
	before := readGoMod(t, program)

	sendsAnEvent(t, clone, program, replaceByClone(t, clone))

	after := readGoMod(t, program)
	require.Equal(t, "1.25", after.Go)
	require.Empty(t, after.Toolchain)
	require.Subset(t, after.Require, before.Require, "indirect requirements count too")
}

func TestTheSDKBringsNoLibraryOfTheAgentOrTheTests(t *testing.T) {
	clone, program := taggedClone(t), newProgram(t)
	sendsAnEvent(t, clone, program, replaceByClone(t, clone))

	graph := run(t, program, "go", "mod", "graph")
	require.Contains(t, graph, "github.com/apache/thrift")
	require.NotRegexp(t, `franz-go|kafka|hdfs|gokrb5|chromedp|cobra|prometheus`, graph)
}

func TestATaggedGitURLServesTheSDKAndTheAgent(t *testing.T) {
	clone, program := taggedClone(t), newProgram(t)
	useOnlyLocalGit(t)
	useEmptyModuleCache(t)
	section := find(t, read(t, clone, "docs/install.md"), `(?s)\n### From a git URL\n(.*?)\n## `)
	commands := strings.ReplaceAll(find(t, section, "(?s)```sh\n(.*?)```"), "/path/to/repository", clone)
	t.Setenv("GOPRIVATE", find(t, commands, `GOPRIVATE=(\S+)`)) // for the commands after those

	sendsAnEvent(t, clone, program, commands)
	require.Contains(t, run(t, program, "go", "list", "-m", "example.com/millrace"), tag)

	run(t, clone, "git", "tag", "agent/"+tag)
	run(t, clone, "git", "tag", "contrib/kerberos/"+tag)
	write(t, program, "main.go", read(t, clone, "cmd/millrace/main.go"))
	shell(t, program, find(t, section, `(?m)^(go mod edit .*/agent=.*)`))
	run(t, program, "go", "build", "-o", "own")
	require.Contains(t, run(t, program, "./own", "version"), "millrace "+tag+" ")
}

// useOnlyLocalGit keeps git from the user's settings and from the network.
func useOnlyLocalGit(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	write(t, dir, "gitconfig", "[protocol]\nallow = never\n[protocol \"file\"]\nallow = always\n")
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(dir, "gitconfig"))
}

// useEmptyModuleCache keeps a tag of ours out of the real cache, where it would
// stand for this commit for ever. The real cache serves as the first proxy.
func useEmptyModuleCache(t *testing.T) {
	t.Helper()
	env := func(name string) string { return strings.TrimSpace(run(t, ".", "go", "env", name)) }
	t.Setenv("GOPROXY", "file://"+env("GOMODCACHE")+"/cache/download,"+env("GOPROXY"))
	t.Setenv("GOFLAGS", env("GOFLAGS")+" -modcacherw")
	t.Setenv("GOMODCACHE", t.TempDir())
}

func newProgram(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	run(t, dir, "go", "mod", "init", "program")
	return dir
}

// replaceByClone returns the README's command that adds the SDK to a module.
func replaceByClone(t *testing.T, clone string) string {
	t.Helper()
	return strings.Replace(find(t, read(t, clone, "README.md"), `(?m)^(go mod edit .*)`), "/path/to/clone", clone, 1)
}

const aroundSnippet = `package main

import (
	"context"

	"example.com/millrace/event"
	_ "example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	_ "example.com/millrace/sloghandler"
	_ "example.com/millrace/testserver"
)

func main() {
	if err := send(context.Background()); err != nil {
		panic(err)
	}
}

func send(ctx context.Context) error {
%s}
`

// sendsAnEvent makes the README's snippet a program's main, adds the SDK with
// the given commands, and runs it.
func sendsAnEvent(t *testing.T, clone, program, addSDK string) {
	t.Helper()
	server := testserver.New(t)
	snippet := find(t, read(t, clone, "README.md"), "(?s)```go\n(.*?)```")
	snippet = regexp.MustCompile(`"collector-[^"]*"`).ReplaceAllString(snippet, strconv.Quote(server.Addr()))
	require.Contains(t, snippet, server.Addr())
	write(t, program, "main.go", fmt.Sprintf(aroundSnippet, snippet))
	shell(t, program, addSDK)
	run(t, program, "go", "run", ".")
	require.Len(t, server.Events(), 1)
}

type goMod struct {
	Go, Toolchain string
	Require       []struct{ Path, Version string }
}

func readGoMod(t *testing.T, dir string) (file goMod) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(run(t, dir, "go", "mod", "edit", "-json")), &file))
	return file
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}
