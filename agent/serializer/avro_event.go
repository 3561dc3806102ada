package serializer

import (
	"io"

	"example.com/millrace/agent/component"
	"example.com/millrace/avro"
	"example.com/millrace/event"
)

func avroEventType() component.Type[component.Serializer] {
	return component.Type[component.Serializer]{
		Name:    "avro_event",
		Aliases: []string{"org.apache.flume.serialization.FlumeEventAvroEventSerializer$Builder"},
		Help: "Writes an Avro container file of `Event` records, each with `headers` and `body`. A block ends at each commit, " +
			"so the file can be read while it grows. An unknown codec is an error, where Flume writes without compression.",
		New: func() component.Serializer { return &avroEvent{} },
	}
}

// eventSchema has the fields of the RPC protocol's event, and so its encoding.
const eventSchema = `{"type":"record","name":"Event","fields":[` +
	`{"name":"headers","type":{"type":"map","values":"string"}},{"name":"body","type":"bytes"}]}`

type avroEvent struct{ containerSettings }

func (s *avroEvent) NewEncoder(w io.Writer) (component.Encoder, error) {
	c, err := s.newContainer(w, eventSchema)
	if err != nil {
		return nil, err
	}
	return avroEventEncoder{c}, nil
}

type avroEventEncoder struct{ *container }

func (c avroEventEncoder) Encode(e *event.Event) error {
	c.block = avro.Codec{}.AppendEvents(c.block, []event.Event{*e})
	return c.endRecord()
}
