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
	// Key is the key that differs, or a component's prefix, or the agent's name.
	Key string
	// Text is a sentence that contains no configuration value.
	Text string
}

// The differences that belong to no type of component.
const (
	differsInReload   = "A changed file is noticed within 5 s and restarts only the components that changed; Flume checks every 30 s, and restarts all components."
	differsInCase     = "A key in another letter case takes effect; Flume ignores it."
	differsInSpelling = "This spelling takes effect; Flume's user guide shows it, but Flume ignores it."
	differsInComment  = "The comment after the value is ignored; Flume treats it as part of the value."
	differsInCommas   = "Commas separate the names; Flume treats them as part of a name."
	differsInEncoding = "Text outside ASCII is read as UTF-8; Flume reads ISO-8859-1."
	differsInOrder    = "A reference to another key is always resolved; in Flume that depends on the order of a hash table."
	differsInGroup    = "A group with no `processor.type` runs; Flume drops the group and its sink."
	differsInBatch    = "This component runs; Flume does not start it, because its batch size is above a channel's `transactionCapacity`."
	differsInCapacity = "This channel runs; Flume drops it, because its `transactionCapacity`, whether set or default, is above its `capacity`."
)

func (r *report) noteNotRunByFlume(s *section, text string) {
	r.notRunByFlume = append(r.notRunByFlume, Difference{Key: shorten(s.prefix), Text: text})
}

func (r *report) noteDifference(key, text string) {
	r.differences = append(r.differences, Difference{Key: shorten(key), Text: text})
}

// noteComments finds the trailing comments that a component has removed from its values.
// A key with a warning is skipped, because the warning already says that the comment was
// kept or that the key is ignored. Keys under a prefix are skipped because each
// component parses those in its own way.
func (l *loader) noteComments(s *section, keys []config.Key, warnings []config.Warning) {
	for _, e := range s.entries {
		text := l.value(s, e).text
		if config.TrimComment(text) != text &&
			slices.ContainsFunc(keys, func(k config.Key) bool { return strings.EqualFold(k.Spec().Name, e.rest) }) &&
			!slices.ContainsFunc(warnings, func(w config.Warning) bool { return w.Key == e.rest }) {
			l.noteDifference(e.key, differsInComment)
		}
	}
}

// noteFlumeReading compares a configured component with the way Flume reads its keys.
func (l *loader) noteFlumeReading(s *section, inFlume component.InFlume) {
	for _, e := range s.entries {
		if slices.Contains(inFlume.IgnoredKeys, e.rest) {
			l.noteDifference(e.key, differsInSpelling)
		}
	}
	s.flumeBatchSize = l.flumeNumber(s, inFlume.BatchSize)
	s.flumeTransactionCapacity = l.flumeNumber(s, inFlume.TransactionCapacity)
	if s.flumeTransactionCapacity > l.flumeNumber(s, inFlume.Capacity) {
		l.noteNotRunByFlume(s, differsInCapacity)
	}
}

// flumeNumber returns the number as Flume reads it: the default, unless a key is set to a positive number.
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
func (l *loader) noteBatchSize(s *section, channel *section) {
	if channel.flumeTransactionCapacity > 0 && s.flumeBatchSize > channel.flumeTransactionCapacity {
		l.noteNotRunByFlume(s, differsInBatch)
	}
}
