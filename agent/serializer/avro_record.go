package serializer

import (
	"errors"
	"fmt"
	"io"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/avrofile"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func avroRecordType() component.Type[component.Serializer] {
	return component.Type[component.Serializer]{
		Name:    "avro_record",
		Aliases: []string{"org.apache.flume.sink.hdfs.AvroEventSerializer$Builder"},
		Help: "Writes an Avro container file whose records are the bodies, which must be in Avro's binary encoding. An event's " +
			"schema is at the URL in its header `flume.avro.schema.url`, or else in its header `flume.avro.schema.literal`, or " +
			"else at `schemaURL`. A URL is `file:`, `http:`, `https:` or, in the HDFS sink, `hdfs:`, and its content is " +
			"cached for 30 s, then read again for the next file. `https:` trusts the system's certificate authorities. While a schema's server is " +
			"down, events wait in the channel. Send events of several schemas to separate directories or sinks, because each change " +
			"of schema starts a new file.",
		New: func() component.Serializer { return &avroRecord{} },
	}
}

const (
	headerSchemaURL     = "flume.avro.schema.url"
	headerSchemaLiteral = "flume.avro.schema.literal"
)

type avroRecord struct {
	containerSettings
	locations schemaLocations
	schemas   schemaCache
}

func (s *avroRecord) Keys() []config.Key {
	return append(s.containerSettings.Keys(), s.locations.keys()...)
}

func (s *avroRecord) Configure(setup *component.Setup) error {
	s.schemas.health = setup.Health
	return s.locations.configure(setup)
}

func (s *avroRecord) Differences() component.Differences {
	return component.Differences{}.Always(
		"A change of schema begins a new file, where Flume keeps writing to the same file with the first schema.",
		"An event with no schema, or with a body that does not fit it, goes to the dead-letter file.",
		"A schema URL in a header is read only if `"+keySchemaURL+"` or `"+keyAllowedURLs+"` allows it.")
}

func (s *avroRecord) NewEncoder(w io.Writer) (component.Encoder, error) {
	return &avroRecordEncoder{avroRecord: s, w: w}, nil
}

// A schemaSource is a schema's URL, or its text.
type schemaSource struct {
	value string
	isURL bool
}

var errNoSchema = fmt.Errorf("%w: it has no Avro schema; set %s, or the header %s (deserializer.schemaType = LITERAL in a spooldir source)",
	component.ErrUnfit, keySchemaURL, headerSchemaLiteral)

func (s *avroRecord) sourceOf(e *event.Event) (schemaSource, error) {
	location, named := e.Headers.Get(headerSchemaURL)
	if named && s.locations.permits(location) {
		return schemaSource{location, true}, nil
	}
	if literal, ok := e.Headers.Get(headerSchemaLiteral); ok {
		return schemaSource{literal, false}, nil
	}
	switch {
	case named: // falling back to schemaURL could use the wrong schema
		return schemaSource{}, fmt.Errorf("%w: the header %s names %s, which is not in the serializer's %s",
			component.ErrUnfit, headerSchemaURL, quoteURL(location), keyAllowedURLs)
	case s.locations.defaultURL == "":
		return schemaSource{}, errNoSchema
	}
	return schemaSource{s.locations.defaultURL, true}, nil
}

func (s *avroRecord) load(source schemaSource) (*avrofile.Schema, error) {
	if source.isURL {
		return s.locations.load(source.value)
	}
	schema, err := parseSchema([]byte(source.value))
	if err != nil {
		return nil, fmt.Errorf("%w: the header %s: %w", component.ErrUnfit, headerSchemaLiteral, err)
	}
	return schema, nil
}

// An avroRecordEncoder writes nothing until an event has given it a schema.
type avroRecordEncoder struct {
	*avroRecord
	w      io.Writer
	file   *container
	schema *avrofile.Schema
	source schemaSource // of the last event that was written
}

func (a *avroRecordEncoder) Encode(e *event.Event) error {
	source, err := a.sourceOf(e)
	if err != nil {
		return err
	}
	// The first event starts the file. A later one may have another schema than the one before.
	if a.file == nil || source != a.source || a.schema.Check(e.Body) != nil {
		schema, err := a.schemaFor(source, e.Body)
		switch {
		case err != nil:
			return err
		case a.file == nil:
			if a.file, err = a.newContainer(a.w, schema.Text); err != nil {
				return err
			}
		case schema.Text != a.schema.Text:
			return fmt.Errorf("%w: it has another Avro schema", component.ErrNewFile)
		}
		a.schema, a.source = schema, source.clone()
	}
	a.file.block = append(a.file.block, e.Body...)
	return a.file.endRecord()
}

// schemaFor returns source's schema if body fits it. A body that does not may be
// the first sign that the schema at a URL was replaced, so that is read again.
func (s *avroRecord) schemaFor(source schemaSource, body []byte) (*avrofile.Schema, error) {
	var mismatch error
	for _, maxAge := range [...]time.Duration{schemaLifetime, recheckAfter} {
		schema, err := s.schemas.get(source, maxAge, s.load)
		if errors.Is(err, component.ErrUnfit) && maxAge == schemaLifetime {
			continue // the schema may have been created since
		} else if err != nil {
			return nil, err
		}
		mismatch = schema.Check(body)
		if mismatch == nil {
			return schema, nil
		}
	}
	return nil, fmt.Errorf("%w: the body does not match its Avro schema: %w", component.ErrUnfit, mismatch)
}

func (a *avroRecordEncoder) Flush() error {
	if a.file == nil {
		return nil
	}
	return a.file.Flush()
}
