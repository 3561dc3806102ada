package loader

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/config"
)

const flume = "org.apache.flume."

// unsupported has the classes of Flume's types that Millrace lacks, by their usual names. It is
// consulted only for a name that the registry lacks.
var unsupported = map[*role]map[string]string{
	sourceRole: {
		"jms":           "source.jms.JMSSource",
		"scribe":        "source.scribe.ScribeSource",
		"twitter":       "source.twitter.TwitterSource",
		"avro_legacy":   "source.avroLegacy.AvroLegacySource",
		"thrift_legacy": "source.thriftLegacy.ThriftLegacySource",
	},
	channelRole: {
		"jdbc": "channel.jdbc.JdbcChannel",
	},
	sinkRole: {
		"hbase":          "sink.hbase.HBaseSink",
		"hbase2":         "sink.hbase2.HBase2Sink",
		"asynchbase":     "sink.hbase.AsyncHBaseSink",
		"hive":           "sink.hive.HiveSink",
		"irc":            "sink.irc.IRCSink",
		"kudu":           "sink.kudu.KuduSink",
		"morphline_solr": "sink.solr.morphline.MorphlineSolrSink",
	},
	interceptorRole: {"morphline": "sink.solr.morphline.MorphlineInterceptor$Builder"},
	filterRole:      {"hadoop": "configfilter.HadoopCredentialStoreConfigFilter"},
}

// explainType returns the error message for a name that is not in types. shown is
// name with its secrets masked. It suggests only other spellings, because the name of
// a class does not say what the class does.
func explainType[T component.Component](r *role, types component.Types[T], name, shown string) string {
	var names []string
	for _, t := range types {
		names = append(names, t.Name)
	}
	available := "; available types: " + strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
	for usual, class := range unsupported[r] {
		if strings.EqualFold(name, usual) || strings.EqualFold(name, flume+class) {
			return fmt.Sprintf("Flume's %s %s is not supported%s", shown, r.noun, available)
		}
	}
	if !strings.Contains(name, ".") {
		return fmt.Sprintf("there is no %s of type %q%s", r.noun, shown, cmp.Or(didYouMean(config.Suggest(name, names...)), available))
	}
	if meant := typeOfClass(types, name); meant != "" {
		return fmt.Sprintf("there is no %s of type %q%s", r.noun, shown, didYouMean(meant))
	}
	inGo := fmt.Sprintf("you can register a Go %s under that name (see docs/agent/embedding.md)", r.noun)
	for _, t := range types {
		if t.Cookbook != "" {
			return fmt.Sprintf("cannot run the Java class %s, and cannot know what it does; the %s %s does what most such classes do "+
				"(see the cookbook in %s); otherwise %s", shown, t.Name, r.noun, t.Cookbook, inGo)
		}
	}
	return fmt.Sprintf("cannot run the Java class %s; %s", shown, inGo)
}

// outerClass returns a.b.c for a.b.C$Builder.
func outerClass(class string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(class), "$builder"), ".builder")
}

// offerRecipes returns lines to paste in place of the keys under prefix, for each
// job that the name of class hints at.
func offerRecipes[T component.Component](types component.Types[T], class, prefix string) string {
	class = outerClass(class)
	dot := strings.LastIndexByte(class, '.')
	if dot < 0 || typeOfClass(types, class) != "" {
		return ""
	}
	hinted := func(hint string) bool { return strings.Contains(class[dot+1:], hint) }
	var advice strings.Builder
	for _, t := range types {
		for _, recipe := range t.Recipes {
			if !slices.ContainsFunc(recipe.Hints, hinted) {
				continue
			}
			fmt.Fprintf(&advice, "  If it %s, use these lines instead:\n", recipe.Job)
			for _, line := range append([]string{"type = " + t.Name}, recipe.Lines...) {
				if !strings.HasPrefix(line, "#") {
					line = shorten(prefix) + "." + line
				}
				fmt.Fprintf(&advice, "    %s\n", console.Escape(line))
			}
		}
	}
	return advice.String()
}

// typeOfClass returns the name of the type that replaces class, which may be
// written with or without $Builder, or "".
func typeOfClass[T component.Component](types component.Types[T], class string) string {
	for _, t := range types {
		if slices.ContainsFunc(t.Aliases, func(alias string) bool { return outerClass(alias) == outerClass(class) }) {
			return t.Name
		}
	}
	return ""
}
