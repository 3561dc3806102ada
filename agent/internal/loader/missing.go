package loader

import (
	"fmt"
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

const flume = "org.apache.flume."

// notBuilt has the classes of Flume's other types, by their usual names. It is
// consulted only for a name that the registry lacks.
var notBuilt = map[*role]map[string]string{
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
		"elasticsearch":  "sink.elasticsearch.ElasticSearchSink",
		"morphline_solr": "sink.solr.morphline.MorphlineSolrSink",
	},
	interceptorRole: {"morphline": "sink.solr.morphline.MorphlineInterceptor$Builder"},
	filterRole:      {"hadoop": "configfilter.HadoopCredentialStoreConfigFilter"},
}

// catalogue returns each type's name, followed by its aliases.
func catalogue[T component.Component](types component.Types[T]) (spellings [][]string) {
	for _, t := range types {
		spellings = append(spellings, append([]string{t.Name}, t.Aliases...))
	}
	return spellings
}

// explainType says why no type of the role is called name, which the message
// gives as shown.
func explainType(r *role, spellings [][]string, name, shown string) string {
	var names []string
	for _, s := range spellings {
		names = append(names, s[0])
	}
	available := "there are " + strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", ")
	for usual, class := range notBuilt[r] {
		if strings.EqualFold(name, usual) || strings.EqualFold(name, flume+class) {
			return fmt.Sprintf("Flume's %s %s is not built; %s", shown, r.noun, available)
		}
	}
	if !strings.Contains(name, ".") {
		if meant := config.Suggest(name, names...); meant != "" {
			available = "did you mean " + meant + "?"
		}
		return fmt.Sprintf("there is no %s of type %q; %s", r.noun, shown, available)
	}

	nearest := nearestToClass(r, spellings, clip(name))
	if nearest == "" && r == interceptorRole && slices.Contains(names, "json_header") {
		nearest = "json_header" // what most interceptors of users' own do
	}
	if nearest != "" {
		available = "the nearest built-in is " + nearest
	}
	return fmt.Sprintf("cannot run the Java class %s; %s, and a Go %s can be registered under the class's name", shown, available, r.noun)
}

// nearestToClass returns the type whose name, or Java name, has the longest run
// of letters in common with class.
func nearestToClass(r *role, spellings [][]string, class string) (nearest string) {
	longest, wanted := 3, stem(r, class)
	for _, names := range spellings {
		for _, name := range names {
			known := stem(r, name)
			for start := 0; start+longest < len(known); {
				if strings.Contains(wanted, known[start:start+longest+1]) {
					nearest, longest = names[0], longest+1
				} else {
					start++
				}
			}
		}
	}
	return nearest
}

// stem returns what tells a class from the others of its role: "timestamp", for
// a.b.TimestampInterceptor$Builder.
func stem(r *role, class string) string {
	class = strings.ReplaceAll(strings.ToLower(class), "_", "")
	class = strings.TrimSuffix(strings.TrimSuffix(class, "$builder"), ".builder")
	class = class[strings.LastIndexByte(class, '.')+1:]
	for noun := range strings.FieldsSeq(r.noun) {
		class = strings.ReplaceAll(class, noun, "")
	}
	return class
}
