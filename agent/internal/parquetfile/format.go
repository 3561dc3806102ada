// Package parquetfile writes events as Parquet files, in two steps.
//
// An encoder checks each event against the columns, and writes it as a plain row.
// [Format.Convert] later turns a file of such rows into Parquet. A Parquet writer needs
// buffers for every column, and many rows at once to make good row groups. This way only
// the files that are being finished have one, however many are open.
package parquetfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/parquet-go/parquet-go"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/jsonscan"
	"example.com/millrace/config"
)

const (
	keyColumns       = "parquet.columns"
	keyExtraColumn   = "parquet.extraColumn"
	keyHeadersColumn = "parquet.headersColumn"

	// noColumn is the name with which a user leaves out a column.
	noColumn = "none"
)

// Settings are the keys that a sink has for Parquet.
type Settings struct {
	columns                    string
	columnKeys                 config.Properties
	extraColumn, headersColumn string
}

// Keys declares the parquet keys.
func (s *Settings) Keys() []config.Key {
	return []config.Key{
		config.String(&s.columns, keyColumns, "The columns of a [Parquet](parquet.md) file, each as `NAME:TYPE`. "+
			"Without any, the columns are `timestamp`, `headers` and `body`."),
		config.Prefix(&s.columnKeys, keyColumns+".", "`NAME.from` is `fields.PATH`, `headers.NAME` or `body`; by default a column "+
			"is read from the JSON field with the same name. `NAME.format` is the format of a timestamp."),
		config.String(&s.extraColumn, keyExtraColumn, "The JSON column for the fields that no other column holds. `none` drops them.").Word().Default("extra"),
		config.String(&s.headersColumn, keyHeadersColumn, "The column for all of an event's headers. `none` drops them.").Word().Default("headers"),
	}
}

// HasColumns reports whether parquet.columns is set.
func (s *Settings) HasColumns() bool { return s.columns != "" }

// A source is the part of an event that a column holds.
type source int

const (
	fromField source = iota
	fromHeader
	fromBody
	fromOtherFields
	fromAllHeaders
)

type column struct {
	columnType
	name   string
	source source
	key    string       // a header's name, or a field's path
	slot   int          // of that path
	kind   parquet.Kind // of its node, unless that is a map
}

// A Format is a [component.Serializer] of rows. It is safe for concurrent use.
type Format struct {
	component.NoKeys
	columns    []column
	paths      jsonscan.Paths
	parsesJSON bool
	schema     *parquet.Schema
	codec      Codec
	rowMakers  sync.Pool
}

// New returns the format that s describes. Times that name no zone are in zone.
func New(s *Settings, codec Codec, zone *time.Location) (*Format, error) {
	f := &Format{codec: codec}
	var err error
	f.columns, err = s.parseColumns(cmp.Or(zone, time.Local))
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	for i, c := range f.columns {
		// Hive, Spark and DuckDB ignore letter case.
		if names[strings.ToLower(c.name)] {
			return nil, &config.ConfigError{Key: keyColumns, Err: fmt.Errorf("two columns are named %s", c.name),
				Want: "different names, which includes " + keyExtraColumn + " and " + keyHeadersColumn}
		}
		names[strings.ToLower(c.name)] = true
		if c.source == fromField {
			f.columns[i].slot = f.paths.Add(c.key)
		}
		if c.node.Leaf() {
			f.columns[i].kind = c.node.Type().Kind()
		}
		f.parsesJSON = f.parsesJSON || c.source == fromField || c.source == fromOtherFields
	}
	f.schema = newSchema(f.columns)
	f.rowMakers.New = func() any { return &rowMaker{Format: f} }
	return f, nil
}

// NewEncoder begins a file of rows, for [Format.Convert]. The rows have no version, so
// they must not outlive the process.
func (f *Format) NewEncoder(w io.Writer) (component.Encoder, error) { return encoder{f, w}, nil }

// columnSyntax matches one column of the list. Its type may have a comma and spaces in brackets.
var columnSyntax = regexp.MustCompile(`^([^\s:,]+)\s*:\s*(\w+(?:\s*\([^)]*\))?)(?:[\s,]+|$)`)

func (s *Settings) parseColumns(zone *time.Location) ([]column, error) {
	var columns []column
	unused := maps.Clone(s.columnKeys)
	for rest := config.TrimComment(s.columns); rest != ""; {
		match := columnSyntax.FindStringSubmatch(rest)
		if match == nil {
			return nil, &config.ConfigError{Key: keyColumns, Value: rest, Want: "NAME:TYPE for each column, as in time:timestamp user:string"}
		}
		c, err := newColumn(match[1], match[2], unused, zone)
		if err != nil {
			return nil, err
		}
		columns, rest = append(columns, c), rest[len(match[0]):]
	}
	if len(unused) > 0 {
		return nil, &config.ConfigError{Key: keyColumns + "." + slices.Min(slices.Collect(maps.Keys(unused))), Err: errors.New("there is no such key"),
			Want: "NAME.from or NAME.format, for a name in " + keyColumns}
	}

	var headers []column
	if !strings.EqualFold(s.headersColumn, noColumn) {
		headers = []column{{name: s.headersColumn, columnType: mapType(), source: fromAllHeaders}}
	}
	if len(columns) == 0 {
		millis, _ := timestampType("millis", zone) // only a pattern can be wrong
		return slices.Concat(
			[]column{{name: "timestamp", columnType: millis, source: fromHeader, key: "timestamp"}},
			headers,
			[]column{{name: "body", columnType: stringType(), source: fromBody}},
		), nil
	}
	keepsBody := slices.ContainsFunc(columns, func(c column) bool { return c.source == fromBody })
	if !keepsBody && !strings.EqualFold(s.extraColumn, noColumn) {
		columns = append(columns, column{name: s.extraColumn, columnType: jsonType(), source: fromOtherFields})
	}
	return append(columns, headers...), nil
}

// newColumn deletes the column's own keys from keys.
func newColumn(name, typeName string, keys config.Properties, zone *time.Location) (column, error) {
	take := func(key string) (value string) {
		for written := range keys {
			if strings.EqualFold(written, name+"."+key) {
				value = config.TrimComment(keys[written])
				delete(keys, written)
			}
		}
		return value
	}
	prefix := keyColumns + "." + name
	c := column{name: name}
	from := cmp.Or(take("from"), "fields."+name)
	part, key, _ := strings.Cut(from, ".")
	switch part = strings.ToLower(part); {
	case part == "fields" && key != "":
		c.source, c.key = fromField, key
	case part == "headers" && key != "":
		c.source, c.key = fromHeader, key
	case part == "body" && key == "":
		c.source = fromBody
	default:
		return c, &config.ConfigError{Key: prefix + ".from", Value: from, Want: "fields.PATH, headers.NAME or body"}
	}

	format := take("format")
	var err error
	switch {
	case strings.EqualFold(typeName, "timestamp"):
		c.columnType, err = timestampType(format, zone)
		if err != nil {
			return c, &config.ConfigError{Key: prefix + ".format", Err: err}
		}
	case format != "":
		return c, &config.ConfigError{Key: prefix + ".format", Err: errors.New("only a timestamp column can have a format")}
	default:
		c.columnType, err = parseType(typeName)
		if err != nil {
			return c, &config.ConfigError{Key: keyColumns, Err: fmt.Errorf("column %s: %w", name, err)}
		}
	}
	return c, nil
}
