package interceptor

import (
	"log/slog"
	"net"
	"os"
	"sync"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/thishost"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func hostType() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name:    "host",
		Aliases: builderOf("HostInterceptor"),
		Help: "Sets a header to this host's address or full name. It is looked up once, at the first event, with a timeout of 2 s. " +
			"A failed lookup is logged.",
		New: func() component.Interceptor { return &host{resolver: net.DefaultResolver} },
	}
}

type host struct {
	target
	useIP    bool
	resolver thishost.Resolver
	value    func() string
}

func (h *host) Keys() []config.Key {
	return []config.Key{
		config.String(&h.header, "hostHeader", "Header to set.").Word().Default("host"),
		config.Bool(&h.useIP, "useIP", "Whether to use the address rather than the name.").Default(true),
		preserveKey(&h.preserve).Default(false),
	}
}

func (h *host) Configure(setup *component.Setup) error {
	name, err := os.Hostname()
	h.value = sync.OnceValue(func() string { return h.identify(name, setup.Log) })
	return err
}

func (h *host) Intercept(e *event.Event) (bool, error) {
	if h.wants(e) {
		h.give(e, h.value())
	}
	return true, nil
}

func (h *host) identify(name string, log *slog.Logger) string {
	lookUp := thishost.FullName
	if h.useIP {
		lookUp = thishost.Address
	}
	value, err := lookUp(h.resolver, name)
	if err != nil {
		log.Warn("DNS lookup of this host failed; using a fallback value for the header", "name", name, "using", value, "error", err)
	}
	return value
}
