package spool

import (
	"io"

	"example.com/millrace/agent/internal/avrofile"
	"example.com/millrace/event"
)

// Avro is the [Format] that makes an event of each record of an Avro container
// file. The body is the record's binary encoding.
type Avro struct {
	// Literal puts the schema itself in a header, in place of its hash.
	Literal bool
}

func (Avro) name() string { return "avro" }

func (a Avro) open(f *content, from position) (nextFunc, error) {
	if f.size == 0 {
		return func(*record) error { return io.EOF }, nil // an empty event would not be a valid record
	}
	container, err := avrofile.NewReader(f, from.Offset)
	if err != nil {
		return nil, err
	}
	for range from.Skip {
		if _, err := container.Next(); err != nil {
			return nil, err
		}
	}
	header := event.Header{Key: "flume.avro.schema.hash", Value: container.Schema.Hash}
	if a.Literal {
		header = event.Header{Key: "flume.avro.schema.literal", Value: container.Schema.Text}
	}
	return func(r *record) error {
		body, err := container.Next()
		*r = record{body: body, header: header}
		r.after.Offset, r.after.Skip = container.Position()
		return err
	}, nil
}
