package transform

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/transform/internal/expression"
	"example.com/millrace/agent/transform/internal/fields"
	"example.com/millrace/config"
)

// A builder prepares a transform, and collects all that is wrong with its keys.
type builder struct {
	*transform
	setup  *component.Setup
	faults []error
}

func (t *transform) Configure(setup *component.Setup) error {
	t.log, t.failures = setup.Log, setup.Counters.Counter("TransformErrorCount")
	b := builder{transform: t, setup: setup}
	b.chooseParser()
	b.compileExpressions()
	b.chooseOutput()
	if t.inputFormat == noFormat && t.outputFormat == "" && t.keepSource+t.bodySource == "" && len(t.headerSources) == 0 {
		setup.Warn("parse", "is none, and keep, headers.<name>, output and body are not set, so no event is changed")
	}
	return errors.Join(b.faults...)
}

func (b *builder) fail(key, format string, args ...any) {
	b.faults = append(b.faults, &config.ConfigError{Key: key, Err: fmt.Errorf(format, args...)})
}

func (b *builder) chooseParser() {
	b.readsBody = b.inputFormat != noFormat
	b.parser = fields.JSON() // after a mistake too, since it may have any field
	switch b.inputFormat {
	case noFormat:
		b.parser = fields.None()
	case jsonFormat:
	case logfmtFormat:
		b.parser = fields.Logfmt()
	case combinedFormat:
		b.parser = fields.Combined()
	case regexFormat:
		b.parser = cmp.Or(b.regex, b.parser)
		if b.regex == nil {
			b.fail("pattern", "%w, and parse = regex needs it", config.ErrNotSet)
		}
	case csvFormat:
		if b.columns == nil {
			b.fail("columns", "%w, and parse = csv needs the name of each column", config.ErrNotSet)
			return
		}
		b.parser = fields.CSV(b.dialect("delimiter", b.delimiter), b.columns)
		for i, name := range b.columns {
			if slices.Contains(b.columns[:i], name) {
				b.fail("columns", "two columns are named %s", name)
			}
		}
	}
	if b.regex != nil && b.inputFormat != regexFormat {
		b.fail("pattern", "needs parse = regex")
	}
	if b.columns != nil && b.inputFormat != csvFormat && b.outputFormat != csvFormat {
		b.fail("columns", "needs parse = csv")
	}
}

func (b *builder) dialect(key, delimiter string) fields.Dialect {
	if b.quote != "" && strings.Contains(delimiter, b.quote) {
		b.fail(key, "contains the quote character")
	}
	return fields.Dialect{Delimiter: delimiter, Quote: b.quote}
}

func (b *builder) compileExpressions() {
	b.keep = b.compile("keep", b.keepSource, expression.CompileCondition)
	b.body = b.compile("body", b.bodySource, expression.Compile)
	b.headers = b.compileEach("headers.", b.headerSources)
	b.fields = b.compileEach("fields.", b.fieldSources)
}

func (b *builder) compileEach(prefix string, sources config.Properties) (all []assignment) {
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		all = append(all, assignment{name, b.compile(prefix+name, sources[name], expression.Compile)})
	}
	return all
}

func (b *builder) compile(key, source string, compile func(string, *fields.Parser) (*expression.Program, error)) *expression.Program {
	if source == "" {
		return nil
	}
	program, err := compile(source, b.parser)
	if err != nil {
		b.faults = append(b.faults, &config.ConfigError{Key: key, Value: source, Err: err})
		return nil
	}
	b.readsBody = b.readsBody || program.ReadsBody
	for _, warning := range program.Warnings {
		b.setup.Warn(key, warning)
	}
	b.refuseUnknown(key, program.Fields)
	return program
}

// refuseUnknown fails for the names that no body can have, other than those that are added.
// A misspelled one would drop every event, or leave in a field that was to be removed.
func (b *builder) refuseUnknown(key string, names []string, added ...string) {
	known, _ := b.parser.Names()
	for _, name := range names {
		if !b.parser.Lacks(name) || slices.Contains(added, name) {
			continue
		}
		message := fmt.Sprintf("parse = %s gives no field %s", b.inputFormat, name)
		if b.fieldSources[name] != "" {
			message += ", and expressions do not see the fields that this interceptor sets"
		} else if meant := config.Suggest(name, known...); meant != "" {
			message += "; did you mean " + meant + "?"
		}
		b.fail(key, "%s", message)
	}
}

func (b *builder) chooseOutput() {
	edits := fields.Edits{Set: slices.Sorted(maps.Keys(b.fieldSources)), Remove: b.remove}
	b.checkEdits(edits)
	switch {
	case b.outputFormat != "" && b.bodySource != "":
		b.fail("body", "cannot be used with output; each sets the body")
	case b.outputFormat == jsonFormat:
		b.output = b.parser.JSONOutput(edits)
	case b.outputFormat == csvFormat:
		dialect := b.dialect("outputDelimiter", cmp.Or(b.outputDelimiter, b.delimiter))
		b.output = b.parser.CSVOutput(edits, dialect, b.csvColumns(edits))
	}
	if b.outputFormat != "" && b.inputFormat == noFormat && len(b.fieldSources) == 0 {
		b.fail("output", "would replace each body with an empty one, because there are no fields; set parse, or fields.<name>")
	} else if b.outputFormat != "" && !b.readsBody && len(b.faults) == 0 {
		b.setup.Warn("output", "discards the original body, which no setting reads; set parse, or keep the body with fields.message = body")
	}
	if b.outputFormat != csvFormat && b.outputColumns != nil {
		b.fail("outputColumns", "needs output = csv")
	}
}

// csvColumns returns nil if the columns are whatever fields each body has.
func (b *builder) csvColumns(edits fields.Edits) []string {
	key, columns := "outputColumns", b.outputColumns
	if columns == nil && b.inputFormat != csvFormat {
		key, columns = "columns", b.columns
	}
	b.refuseUnknown(key, columns, edits.Set...)
	if _, fixed := b.parser.Names(); columns == nil && !fixed {
		b.setup.Warn("output", "each body decides its own columns and their order; set outputColumns to fix them")
	}
	return columns
}

func (b *builder) checkEdits(edits fields.Edits) {
	var keys []string
	for i, name := range edits.Set {
		keys = append(keys, "fields."+name)
		for _, other := range slices.Concat(edits.Set[:i], edits.Remove) {
			if name == other || b.inputFormat == jsonFormat && (strings.HasPrefix(name, other+".") || strings.HasPrefix(other, name+".")) {
				b.fail(keys[i], "%s is also set or removed, and the order of the two changes is undefined; move one to a second interceptor", other)
			}
		}
	}
	if edits.Remove != nil {
		keys = append(keys, "remove")
		b.refuseUnknown("remove", edits.Remove)
	}
	for _, key := range keys {
		switch {
		case b.outputFormat != "":
		case b.bodySource == "":
			b.fail(key, "would change nothing, because the body is untouched; set output = json or output = csv")
		default:
			b.setup.Warn(key, "has no effect, because body sees the fields as they were parsed; use output instead of body")
		}
	}
}
