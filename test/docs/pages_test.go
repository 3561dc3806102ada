package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	repository = os.DirFS("../..")
	codeBlock  = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan   = regexp.MustCompile("`([^`\n]+)`")
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
)

// filesEndingIn returns the text of each such file of the project, by its path.
func filesEndingIn(t *testing.T, suffix string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case err != nil:
			return err
		case entry.IsDir() && (base == ".git" || base == "node_modules" || name == "dist"):
			return fs.SkipDir
		case strings.HasSuffix(name, suffix):
			text, err := fs.ReadFile(repository, name)
			files[name] = strings.ReplaceAll(string(text), "\r\n", "\n")
			return err
		}
		return nil
	}))
	require.NotEmpty(t, files)
	return files
}

// pages returns the Markdown files without their code blocks.
func pages(t *testing.T) map[string]string {
	t.Helper()
	all := filesEndingIn(t, ".md")
	for name, text := range all {
		all[name] = codeBlock.ReplaceAllString(text, "")
	}
	return all
}

// captures returns the first group of each match.
func captures(pattern *regexp.Regexp, text string) (all []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}
