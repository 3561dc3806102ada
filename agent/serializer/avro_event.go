package serializer

import (
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/millrace/agent/component"
	"example.com/millrace/avro"
	"example.com/millrace/event"
)

func avroEventType() component.Type[component.Serializer] {
	return component.Type[component.Serializer]{
		Name:    "avro_event",
		Aliases: []string{"org.apache.flume.serialization.FlumeEventAvroEventSerializer$Builder"},
		Help: "Writes an Avro container file of `Event` records, each with `headers` and `body`. A block ends at each commit, " +
			"so the file can be read while it grows. Bytes in a header that are not UTF-8 become U+FFFD. An unknown codec is an error, where Flume writes without compression.",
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
	c.block = avro.Codec{}.AppendEvents(c.block, []event.Event{{Headers: asUTF8(e.Headers), Body: e.Body}})
	return c.endRecord()
}

// asUTF8 replaces invalid bytes, as Flume does when it reads an event. Avro's strings
// are UTF-8, and a strict reader stops at the first invalid one.
func asUTF8(headers event.Headers) event.Headers {
	if !slices.ContainsFunc(headers, func(h event.Header) bool { return !utf8.ValidString(h.Key) || !utf8.ValidString(h.Value) }) {
		return headers
	}
	valid := make(event.Headers, len(headers))
	for i, h := range headers {
		valid[i] = event.Header{Key: strings.ToValidUTF8(h.Key, "\uFFFD"), Value: strings.ToValidUTF8(h.Value, "\uFFFD")}
	}
	return valid
}
