package monitor

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/httpauth"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/internal/tlskeys"
	"example.com/millrace/config"
)

const (
	definePrefix = "flume.monitoring."
	defaultPort  = 41414
)

// settings are the -D properties under definePrefix.
type settings struct {
	on       bool
	listener component.Listener
	auth     httpauth.Credentials
	tlsKeys  tlskeys.TLS
	tls      *tls.Config // nil without TLS
}

func (s *settings) Keys() []config.Key {
	return slices.Concat([]config.Key{
		config.Func(&s.on, "type", "The kind of monitoring.", "http", parseType),
		config.Port(&s.listener.Port, "port", "Port to listen on.").Min(0).Default(defaultPort),
		config.String(&s.listener.Host, "bind", "Address to listen on; all if unset.").Word().Security("host", "hostname", "address"),
	}, s.auth.Keys(), s.tlsKeys.ServerKeys())
}

func (s *settings) Configure(setup *component.Setup) (err error) {
	s.tls, err = s.tlsKeys.Server(setup)
	s.listener.Authenticated = s.auth.Required() || s.wantsCertificate()
	s.listener.Remedy = "set -D" + definePrefix + httpauth.KeyToken
	return errors.Join(err, s.auth.Validate())
}

func (s *settings) wantsCertificate() bool { return s.tls != nil && s.tls.ClientCAs != nil }

func readSettings(setup component.Setup) (*settings, error) {
	own, mask, err := loader.ResolveDefines(setup.Defines, definePrefix)
	if err != nil {
		return nil, err
	}
	s := new(settings)
	warnings, err := component.Build(s, own, setup)
	for _, fault := range component.Faults(err) {
		if wrong, ok := errors.AsType[*config.ConfigError](fault); ok {
			wrong.Key, wrong.Value = definePrefix+wrong.Key, mask(wrong.Value)
			if wrong.Err != nil && mask(wrong.Err.Error()) != wrong.Err.Error() {
				wrong.Err = errors.New(mask(wrong.Err.Error()))
			}
		}
	}
	if err != nil {
		return nil, err
	}
	for _, w := range warnings {
		setup.Log.Warn("monitoring configuration warning", "key", definePrefix+w.Key, "problem", w.Message)
	}
	if !s.on && len(own) > 0 {
		setup.Log.Warn("monitoring is off; -Dflume.monitoring.type=http turns it on")
	}
	return s, nil
}

// Check reports what [Listen] would find wrong with defines, and opens no port. It
// describes the port that Listen would open, or returns nil if there is none.
func Check(defines map[string]string, log *slog.Logger) (*component.Listener, error) {
	s, err := readSettings(component.Setup{Defines: defines, Log: log})
	if err != nil || !s.on {
		return nil, err
	}
	return &s.listener, nil
}

func parseType(name string) (bool, error) {
	switch strings.TrimPrefix(strings.ToLower(name), "org.apache.flume.instrumentation.") {
	case "http", "http.httpmetricsserver":
		return true, nil
	case "ganglia", "gangliaserver":
		return false, errors.New("reporting to Ganglia is not supported")
	}
	return false, errors.New("unknown type of monitoring")
}
