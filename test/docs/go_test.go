package docs

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/manual"
	"example.com/millrace/testserver"
)

var (
	importLine  = regexp.MustCompile(`(?m)^import .*`)
	importPath  = regexp.MustCompile(`(?m)^\t(?:\w+ )?"(.*)"$`)
	declaration = regexp.MustCompile(`^(type|func) `)
)

func isProgram(e manual.Example) bool { return strings.HasPrefix(e.Text, "package main\n") }

func TestEveryGoProgramSendsAnEvent(t *testing.T) {
	t.Parallel()
	for _, e := range examplesIn(t, "go") {
		if !isProgram(e) {
			continue
		}
		t.Run(e.String(), func(t *testing.T) {
			server, path := testserver.New(t), filepath.Join(t.TempDir(), "main.go")
			require.Contains(t, e.Text, "localhost:41414")
			writeFile(t, path, strings.ReplaceAll(e.Text, "localhost:41414", server.Addr()))
			goCommand(t, "run", path)
			assert.Len(t, server.Events(), 1)
		})
	}
}

// A snippet is the body of a function, or declarations that the page's other snippets can use.
func TestEveryGoSnippetCompiles(t *testing.T) {
	t.Parallel()
	scope, err := os.ReadFile("testdata/scope.txt")
	require.NoError(t, err)
	sources := map[string]string{}
	for _, e := range examplesIn(t, "go") {
		if isProgram(e) {
			continue
		}
		for _, line := range importLine.FindAllString(e.Text, -1) {
			assert.Contains(t, string(scope), "\t"+strings.TrimPrefix(line, "import ")+"\n", e)
		}
		code := fmt.Sprintf("\n//line %s\n%s", e, importLine.ReplaceAllString(e.Text, ""))
		if !declaration.MatchString(e.Text) {
			code = "\nfunc _() error {" + code + "return nil\n}\n"
		}
		sources[e.Page] += code
	}

	files := token.NewFileSet()
	checker := types.Config{Importer: compiled(t, files, manual.Captures(importPath, string(scope))), Error: func(err error) {
		if text := err.Error(); !strings.Contains(text, "and not used") {
			t.Error(text)
		}
	}}
	for _, code := range sources {
		file, err := parser.ParseFile(files, "", string(scope)+code, 0)
		if assert.NoError(t, err) {
			_, _ = checker.Check("snippet", files, []*ast.File{file}, nil) // Error has seen each one
		}
	}
}

// compiled returns an importer of the packages, which it takes from the build cache.
func compiled(t *testing.T, files *token.FileSet, packages []string) types.Importer {
	t.Helper()
	archives := map[string]string{}
	for line := range strings.Lines(goCommand(t, append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, packages...)...)) {
		path, archive, _ := strings.Cut(strings.TrimSpace(line), " ")
		archives[path] = archive
	}
	return importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(archives[path]) })
}

// goCommand runs in the workspace, since the examples use modules that this one does not require.
func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOWORK="), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return string(out)
}
