package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// layers has every package, lowest first. A package may import those of lower
// layers, and those of its own layer that are internal. A pattern that ends in
// "/..." stands for the packages below it that no other pattern names.
var layers = [][]string{
	{".", "event", "config", "idl", "thriftgen"},
	{"internal/..."},
	{"avro", "orderselector", "hostselector"},
	{"internal/seglog", "internal/seglog/...", "internal/rpc/recording"},
	{"rpcclient", "rpcserver"},
	{"testserver", "producer"},
	{"sloghandler"},
	{"contrib/otel", "contrib/prom"},
	{"contrib/kerberos/krb5", "contrib/kerberos/internal/..."},
	{"contrib/kerberos"},
	{"agent/component"},
	{"agent/plan", "agent/internal/..."},
	builtIn,
	{"agent/internal/loader"},
	{"agent/internal/lifecycle", "agent/internal/backlog"},
	{"agent/internal/channelrunner", "agent/internal/control"},
	{"agent/internal/processor", "agent/internal/sinkrunner"},
	{"agent/internal/sourcerunner", "agent/internal/replay"},
	{"agent/internal/supervisor"},
	{"agent/internal/command"},
	{"agent"},
	{"agent/monitor", "agent/builtin", "agent/internal/statustest"},
	{"agent/cli", "agent/cli/..."},
	{"cmd/millrace"},
}

// builtIn has the packages of components.
var builtIn = []string{"agent/..."}

// layerOf goes by the longest pattern that matches, and returns -1 if none does.
func layerOf(pkg string) int {
	for pattern, dir := pkg, pkg; pattern != "./..."; dir, pattern = path.Dir(dir), path.Dir(dir)+"/..." {
		if i := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, pattern) }); i >= 0 {
			return i
		}
	}
	return -1
}

func isInternal(pkg string) bool { return slices.Contains(strings.Split(pkg, "/"), "internal") }

// A graph has what each package imports of this repository, on any system.
type graph map[string][]string

func readGraph(t *testing.T) graph {
	t.Helper()
	repository, g := os.DirFS("../.."), graph{}
	require.NoError(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "example", "examples", "node_modules", "test", "testdata"}, entry.Name()):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(repository, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		imports := g[path.Dir(name)]
		for _, spec := range file.Imports {
			if pkg, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "example.com/millrace/"); ours {
				imports = append(imports, pkg)
			}
		}
		g[path.Dir(name)] = imports
		return nil
	}))
	require.Contains(t, g["rpcclient"], "event")
	return g
}

func TestImportsPointOnlyDown(t *testing.T) {
	for pkg, imports := range readGraph(t) {
		require.GreaterOrEqual(t, layerOf(pkg), 0, "%s needs a place in layers", pkg)
		for _, imported := range imports {
			beside := layerOf(imported) == layerOf(pkg) && isInternal(imported)
			assert.True(t, layerOf(imported) < layerOf(pkg) || beside, "%s imports %s", pkg, imported)
		}
	}
}

func TestComponentsComeOnlyThroughARegistry(t *testing.T) {
	for pkg, imports := range readGraph(t) {
		if pkg == "agent/builtin" || layerOf(pkg) <= layerOf("agent/sink") {
			continue
		}
		for _, imported := range imports {
			assert.NotEqual(t, layerOf("agent/sink"), layerOf(imported), "%s imports %s", pkg, imported)
			assert.True(t, imported != "agent/builtin" || pkg == "cmd/millrace", "%s imports %s", pkg, imported)
		}
	}
}
