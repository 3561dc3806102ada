package loader

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"example.com/millrace/config"
)

// A Difference is one way in which an agent will not behave as it does under Flume.
type Difference struct {
	// Key is the key that it is about, or starts the keys of the component, or is
	// the agent's name.
	Key string
	// Text is a sentence with no value of the configuration in it.
	Text string
}

// The differences that belong to no type of component.
const (
	differsInReload   = "A changed file is noticed within 5 s and restarts only the components that changed; Flume looks every 30 s, and restarts all."
	differsInCase     = "A key in another letter case takes effect; Flume ignores it."
	differsInSpelling = "This spelling takes effect; Flume's guide has it, but Flume ignores it."
	differsInComment  = "The comment after the value is ignored; Flume takes it for part of the value."
	differsInCommas   = "Commas separate the names; Flume takes them for part of a name."
	differsInEncoding = "Text outside ASCII is read as UTF-8; Flume reads ISO-8859-1."
	differsInOrder    = "A reference to another key is always resolved; in Flume that depends on the order of a hash table."
	differsInGroup    = "A group with no `processor.type` runs; Flume drops it, and its sink."
	differsInBatch    = "It runs; Flume does not start it, because its batch size is above a channel's `transactionCapacity`."
	differsInCapacity = "It runs; Flume drops it, because its `transactionCapacity`, set or not, is above its `capacity`."
)

// rank puts first the parts that Flume does not run, as events will begin to flow
// through them.
func (d Difference) rank() int {
	if d.Text == differsInGroup || d.Text == differsInBatch || d.Text == differsInCapacity {
		return 0
	}
	return 1
}

func (r *report) differ(key, text string) {
	r.differences = append(r.differences, Difference{Key: clip(key), Text: text})
}

// noteComments finds the comments that a component has cut from its values. It
// warns of those that it keeps, and of keys that it ignores. What becomes of one in
// a family of keys is unknown here.
func (l *loader) noteComments(s *section, keys []config.Key, warnings []config.Warning) {
	for _, e := range s.entries {
		text := l.value(s, e).text
		if config.TrimComment(text) != text &&
			slices.ContainsFunc(keys, func(k config.Key) bool { return strings.EqualFold(k.Spec().Name, e.rest) }) &&
			!slices.ContainsFunc(warnings, func(w config.Warning) bool { return w.Key == e.rest }) {
			l.differ(e.key, differsInComment)
		}
	}
}

// guideSpellings has the keys that work here as old spellings, and never did in Flume.
var guideSpellings = map[*role]map[string]string{
	sourceRole: {"netcatudp": "remoteAddressHeader"},
	sinkRole:   {"avro": "connection-reset-interval", "thrift": "connection-reset-interval", "file_roll": "batchSize"},
}

func (l *loader) noteSpellings(s *section, r *role, typeName string) {
	for _, e := range s.entries {
		if spelling := guideSpellings[r][typeName]; spelling != "" && e.rest == spelling {
			l.differ(e.key, differsInSpelling)
		}
	}
}

// A flumeNumber is a key as Flume reads it: in its exact spellings, of which the
// first wins, and with its own default.
type flumeNumber struct {
	keys     []string
	fallback int
}

func number(fallback int, keys ...string) flumeNumber { return flumeNumber{keys, fallback} }

// flumeBatchSizes has the types whose batch size Flume compares with a channel's
// transactionCapacity.
var flumeBatchSizes = map[*role]map[string]flumeNumber{
	sourceRole: {
		"exec":                number(20, "batchSize"),
		"spooldir":            number(100, "batchSize"),
		"TAILDIR":             number(100, "batchSize"),
		"multiport_syslogtcp": number(100, "batchSize"),
		"seq":                 number(1, "batchSize"),
		"stress":              number(1, "batchSize"),
		"kafka":               number(1000, "batchSize"),
	},
	sinkRole: {
		"avro":      number(100, "batch-size"),
		"thrift":    number(100, "batch-size"),
		"null":      number(100, "batchSize"),
		"file_roll": number(100, "sink.batchSize"),
		"hdfs":      number(100, "hdfs.batchSize"),
		"kafka":     number(100, "flumeBatchSize", "batchSize"),
	},
}

// flumeChannels has the channels that limit a transaction in Flume.
var flumeChannels = map[string]struct{ transaction, capacity flumeNumber }{
	"memory":          {number(100, "transactionCapacity"), number(100, "capacity")},
	"file":            {number(10_000, "transactionCapacity"), number(1_000_000, "capacity")},
	"spillablememory": {number(10_000, "transactionCapacity"), number(100_000_000, "overflowCapacity")},
}

// read returns the default for anything but a positive number.
func (n flumeNumber) read(l *loader, s *section) int {
	for _, key := range n.keys {
		if at := slices.IndexFunc(s.entries, func(e entry) bool { return e.rest == key }); at >= 0 {
			value, _ := strconv.Atoi(l.value(s, s.entries[at]).text)
			return cmp.Or(max(value, 0), n.fallback)
		}
	}
	return n.fallback
}

// flumeTransaction returns a channel's transactionCapacity in Flume, or 0 if it has
// none, and notes if Flume would refuse it.
func (l *loader) flumeTransaction(s *section, typeName string) int {
	limits, limited := flumeChannels[typeName]
	if !limited {
		return 0
	}
	transaction := limits.transaction.read(l, s)
	if transaction > limits.capacity.read(l, s) {
		l.differ(s.prefix, differsInCapacity)
	}
	return transaction
}

// noteBatchSize finds a source or a sink that Flume would not start on a channel.
func (l *loader) noteBatchSize(s *section, r *role, typeName string, channel *junction) {
	size, compared := flumeBatchSizes[r][typeName]
	if compared && channel.transaction > 0 && size.read(l, s) > channel.transaction {
		l.differ(s.prefix, differsInBatch)
	}
}
