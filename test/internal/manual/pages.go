package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Repository is the checkout, as the packages directly below test see it.
var Repository = os.DirFS("../..")

// The first group of each pattern is the text without its Markdown.
var (
	CodeSpan = regexp.MustCompile("`([^`\n]+)`")
	Heading  = regexp.MustCompile(`(?m)^#+ (.*)`)
)

var codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```")

// Files returns the text of each file in tree whose name ends in suffix, by its path.
func Files(t *testing.T, tree fs.FS, suffix string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch base := path.Base(name); {
		case err != nil:
			return err
		case entry.IsDir() && (base == ".git" || base == "node_modules" || name == "dist"):
			return fs.SkipDir
		case strings.HasSuffix(name, suffix):
			text, err := fs.ReadFile(tree, name)
			files[name] = strings.ReplaceAll(string(text), "\r\n", "\n")
			return err
		}
		return nil
	}))
	require.NotEmpty(t, files)
	return files
}

// Prose returns the Markdown files of tree without their code blocks.
func Prose(t *testing.T, tree fs.FS) map[string]string {
	t.Helper()
	all := Files(t, tree, ".md")
	for name, text := range all {
		all[name] = codeBlock.ReplaceAllString(text, "")
	}
	return all
}

// Captures returns the first group of each match.
func Captures(pattern *regexp.Regexp, text string) (all []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}
