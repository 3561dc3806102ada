package builtin_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/builtin"
	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

const referencePath = "../../docs/agent/components.md"

var update = flag.Bool("update", false, "rewrite "+referencePath)

func TestTheReferenceIsCurrent(t *testing.T) {
	want := reference(builtin.Registry())
	if *update {
		require.NoError(t, os.WriteFile(referencePath, []byte(want), 0o644))
	}
	got, err := os.ReadFile(referencePath)
	require.NoError(t, err)
	require.Equal(t, want, strings.ReplaceAll(string(got), "\r\n", "\n"), "run: go generate ./agent/builtin")
}

func reference(r *component.Registry) string {
	var p page
	describe(&p, "Sources", "source", "`<agent>.sources.<name>.`", r.Sources)
	describe(&p, "Interceptors", "interceptor", "a source's `interceptors.<name>.`", r.Interceptors)
	describe(&p, "Channel selectors", "selector", "a source's `selector.`", r.ChannelSelectors)
	describe(&p, "Channels", "channel", "`<agent>.channels.<name>.`", r.Channels)
	describe(&p, "Sinks", "sink", "`<agent>.sinks.<name>.`", r.Sinks)
	describe(&p, "Serializers", "serializer", "the sink's key that names the serializer, and a dot", r.Serializers)
	describe(&p, "Sink processors", "processor", "`<agent>.sinkgroups.<name>.processor.`", r.SinkProcessors)
	describe(&p, "Sink selectors", "sink selector", "a load-balancing processor's `selector.`", r.SinkSelectors)
	return `<!-- Generated from the components' declarations by "go generate ./agent/builtin". Do not edit. -->

# Components

Every built-in type and its keys. [Configuration](configuration.md) says how to connect them. Types and keys match in any letter case, and an old spelling works with a warning.

| Role | Types |
|---|---|
` + p.index.String() + p.body.String()
}

type page struct{ index, body strings.Builder }

func describe[T component.Component](p *page, title, noun, prefix string, types component.Types[T]) {
	fmt.Fprintf(&p.body, "\n## %s\n\nWrite each of their keys after %s.\n", title, prefix)
	var links []string
	for _, t := range types {
		heading := t.Name + " " + noun
		links = append(links, fmt.Sprintf("[`%s`](#%s)", t.Name, strings.ReplaceAll(strings.ToLower(heading), " ", "-")))
		fmt.Fprintf(&p.body, "\n### %s\n\n%s\n", heading, t.Help)
		for i, difference := range component.DifferencesOf(t.New()) {
			if i == 0 {
				p.body.WriteString("\nDifferences from Flume:\n\n")
			}
			fmt.Fprintf(&p.body, "- %s\n", difference.Text)
		}
		if len(t.Aliases) > 0 {
			fmt.Fprintf(&p.body, "\nAlso named %s.\n", code(t.Aliases...))
		}
		for i, key := range t.New().Keys() {
			if i == 0 {
				p.body.WriteString("\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n")
			}
			p.body.WriteString(row(key.Spec()))
		}
	}
	fmt.Fprintf(&p.index, "| %s | %s |\n", title, strings.Join(links, ", "))
}

func row(spec config.Spec) string {
	fallback, help := "", spec.Help
	if spec.Required {
		fallback = "**required**"
	} else if spec.Default != "" {
		fallback = code(spec.Default)
	}
	if len(spec.Aliases) > 0 {
		help += " Old spelling: " + code(spec.Aliases...) + "."
	}
	if len(spec.Synonyms) > 0 {
		help += " Also accepted as: " + code(spec.Synonyms...) + "."
	}
	escape := strings.NewReplacer("|", `\|`, "\n", " ").Replace
	return fmt.Sprintf("| %s | %s | %s | %s |\n", code(spec.Name), escape(spec.Valid), escape(fallback), escape(help))
}

func code(texts ...string) string { return "`" + strings.Join(texts, "`, `") + "`" }
