package source

import (
	"log/slog"
	"net"
	"sync/atomic"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

// PortGauge names the gauge in which a source with port = 0 reports the port
// that the system chose. The gauge is set before the source's Open returns.
const PortGauge = "ListenPort"

// An address is where a source listens.
type address struct {
	goroutines *component.Goroutines
	health     *component.Health

	bind      string
	port      int
	boundPort atomic.Int64
	log       *slog.Logger
}

// bindKey declares the address to listen on, which the syslog sources call "host".
func (a *address) bindKey(name string) *config.Setting[string] {
	return config.String(&a.bind, name, "Host name or address to listen on. 0.0.0.0 means all addresses.").Word()
}

// optionalBindKey treats otherName as a security setting: ignoring it would open the
// port on all addresses.
func (a *address) optionalBindKey(name, otherName string) config.Key {
	return a.bindKey(name).Default("0.0.0.0").Security(otherName, "hostname")
}

func (a *address) portKey() config.Key {
	return config.Port(&a.port, "port", "Port to listen on. With 0 the system chooses one, which is logged.").Min(0).Required()
}

func (a *address) configure(setup *component.Setup) {
	a.goroutines, a.health, a.log = setup.Goroutines, setup.Health, setup.Log
	if a.port == 0 {
		setup.Counters.Gauge(PortGauge, a.boundPort.Load)
	}
}

func (a *address) withPort(port int) string {
	return component.Listener{Host: a.bind, Port: port}.Address()
}

func (a *address) reportListening(local net.Addr, port int, attrs ...any) {
	a.boundPort.Store(int64(port))
	a.log.Info("listening", append([]any{"address", local.String()}, attrs...)...)
}
