package serializer

import (
	"io"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/headertext"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func textType() component.Type[component.Serializer] {
	return component.Type[component.Serializer]{
		Name:    "text",
		Aliases: []string{"org.apache.flume.serialization.BodyTextEventSerializer$Builder"},
		Help:    "Writes each body as it is, and a newline. Headers are left out, and a newline in a body is not escaped.",
		New:     func() component.Serializer { return &text{} },
	}
}

func headerAndTextType() component.Type[component.Serializer] {
	return component.Type[component.Serializer]{
		Name:    "header_and_text",
		Aliases: []string{"org.apache.flume.serialization.HeaderAndBodyTextEventSerializer$Builder"},
		Help:    "Writes `{k1=v1, k2=v2}`, a space, the body and a newline, with no escapes.",
		New:     func() component.Serializer { return &text{withHeaders: true} },
	}
}

type text struct{ withHeaders, appendNewline bool }

func (t *text) Keys() []config.Key {
	return []config.Key{
		config.Bool(&t.appendNewline, "appendNewline", "Whether a newline follows each event.").Default(true),
	}
}

func (t *text) NewEncoder(w io.Writer) (component.Encoder, error) {
	return &textEncoder{text: *t, w: w}, nil
}

var newline = []byte{'\n'}

type textEncoder struct {
	text
	w       io.Writer
	headers []byte
}

func (t *textEncoder) Encode(e *event.Event) error {
	if t.withHeaders {
		t.headers = append(headertext.Append(t.headers[:0], e.Headers), ' ')
		if _, err := t.w.Write(t.headers); err != nil {
			return err
		}
	}
	_, err := t.w.Write(e.Body)
	if err == nil && t.appendNewline {
		_, err = t.w.Write(newline)
	}
	return err
}

func (*textEncoder) Flush() error { return nil }
