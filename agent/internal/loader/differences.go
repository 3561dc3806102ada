package loader

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"example.com/millrace/agent/component"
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

// noteFlumeReading compares a configured component with the way Flume reads its keys.
func (l *loader) noteFlumeReading(s *section, inFlume component.InFlume) {
	for _, e := range s.entries {
		if slices.Contains(inFlume.IgnoredKeys, e.rest) {
			l.differ(e.key, differsInSpelling)
		}
	}
	s.flumeBatchSize = l.flumeNumber(s, inFlume.BatchSize)
	s.flumeTransactionCapacity = l.flumeNumber(s, inFlume.TransactionCapacity)
	if s.flumeTransactionCapacity > l.flumeNumber(s, inFlume.Capacity) {
		l.differ(s.prefix, differsInCapacity)
	}
}

// flumeNumber returns the default for anything but a positive number.
func (l *loader) flumeNumber(s *section, n component.FlumeNumber) int {
	for _, key := range n.Keys {
		if at := slices.IndexFunc(s.entries, func(e entry) bool { return e.rest == key }); at >= 0 {
			value, _ := strconv.Atoi(l.value(s, s.entries[at]).text)
			return cmp.Or(max(value, 0), n.Default)
		}
	}
	return n.Default
}

// noteBatchSize finds a source or a sink that Flume would not start on a channel.
func (l *loader) noteBatchSize(s *section, channel *junction) {
	if channel.flumeTransactionCapacity > 0 && s.flumeBatchSize > channel.flumeTransactionCapacity {
		l.differ(s.prefix, differsInBatch)
	}
}
