package interceptor

import (
	cryptorand "crypto/rand"
	"math/rand/v2"
	"sync"

	"github.com/google/uuid"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func uuidType() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name:    "uuid",
		Aliases: []string{"org.apache.flume.sink.solr.morphline.UUIDInterceptor$Builder"},
		Help:    "Sets a header to a random UUID. Flume accepts this interceptor only by its class name.",
		New:     func() component.Interceptor { return &randomID{} },
	}
}

// generators are as strong as crypto/rand, which costs several times as much for 16 bytes.
var generators = sync.Pool{New: func() any {
	var seed [32]byte
	cryptorand.Read(seed[:])
	return rand.NewChaCha8(seed)
}}

type randomID struct {
	target
	prefix string
}

func (r *randomID) Keys() []config.Key {
	return []config.Key{
		config.String(&r.header, "headerName", "Header to set.").Word().Default("id"),
		config.String(&r.prefix, "prefix", "Text to put before each UUID."),
		preserveKey(&r.preserve).Default(true),
	}
}

func (r *randomID) Intercept(e *event.Event) (bool, error) {
	if r.wants(e) {
		generator := generators.Get().(*rand.ChaCha8)
		id := uuid.Must(uuid.NewRandomFromReader(generator)) // its Read cannot fail
		generators.Put(generator)
		r.give(e, r.prefix+id.String())
	}
	return true, nil
}
