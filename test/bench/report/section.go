// Package report formats the benchmark's results as Markdown, and writes them into a page.
package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A Section is the result of one suite: its tables, and a chart if it has one.
type Section struct{ Markdown, SVG string }

// Sectionf returns a section of tables, followed by a formatted note on the method.
func Sectionf(tables, format string, args ...any) Section {
	return Section{Markdown: tables + "\n" + fmt.Sprintf(format, args...)}
}

// Write replaces the suite's tables in the page, and writes the chart, if any, beside the page.
func (s Section) Write(page, suite string) error {
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	text, err := replaceSection(string(old), suite, s.Markdown)
	if err != nil {
		return fmt.Errorf("%s: %w", page, err)
	}
	if err := os.WriteFile(page, []byte(text), 0o644); err != nil || s.SVG == "" {
		return err
	}
	return os.WriteFile(strings.TrimSuffix(page, filepath.Ext(page))+".svg", []byte(s.SVG), 0o644)
}

func markers(suite string) (begin, end string) {
	return "<!-- bench:" + suite + " -->", "<!-- /bench:" + suite + " -->"
}

// replaceSection puts content between a suite's markers. It appends the markers to a page that has neither.
func replaceSection(page, suite, content string) (string, error) {
	begin, end := markers(suite)
	if !strings.Contains(page, begin) && !strings.Contains(page, end) {
		page += "\n" + begin + end + "\n"
	}
	before, rest, _ := strings.Cut(page, begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("want %s and then %s", begin, end)
	}
	return before + begin + "\n\n" + content + "\n" + end + after, nil
}
