// Package tlskeys gives sources and sinks their TLS keys, read as a Flume agent
// reads them: with global fallbacks, and with keys left over beside ssl = false.
//
// A component holds a [TLS], declares its ServerKeys or ClientKeys, and calls
// Server or Client when it is configured.
package tlskeys

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/internal/rpc/tlsconfig"
)

// A Switch is a key that turns on a protection. Unlike a bool, it tells a
// choice to go without from an oversight.
type Switch string

// The values of a Switch that is set.
const (
	On  Switch = "true"
	Off Switch = "false"
)

// Key declares the switch.
func (s *Switch) Key(name, help string) *config.Setting[Switch] {
	return config.Enum(s, name, help, config.Choice(On), config.Choice(Off))
}

// Idle reports a key that does nothing because the switch called name is not
// on. That is a warning if it is off, and an error if it is unset, since the
// author of the key may then expect a protection that is not there.
func (s Switch) Idle(setup *component.Setup, name, key string) error {
	if s == Off {
		setup.Warn(key, "has no effect, because "+name+" is false")
		return nil
	}
	return &config.ConfigError{
		Key: key, Err: errors.New("has no effect, because " + name + " is not set"),
		Want: name + " = true, or " + name + " = false to go without",
	}
}

// TLS holds the values of one component's TLS keys.
type TLS struct {
	ssl      Switch
	settings tlsconfig.Settings
}

// ClientKeys declares the keys of a sink.
func (t *TLS) ClientKeys() []config.Key {
	keys := without(t.settings.Keys(), tlsconfig.KeySSL)
	ssl := t.ssl.Key(tlsconfig.KeySSL, "Encrypt with TLS. It is off unless set.").Security(tlsconfig.SynonymOfSSL)
	return slices.Insert(keys, 0, config.Key(ssl))
}

// ServerKeys declares the keys of a source.
func (t *TLS) ServerKeys() []config.Key {
	return without(t.ClientKeys(), tlsconfig.KeyServerName, tlsconfig.KeyTrustAllCerts)
}

func without(keys []config.Key, names ...string) []config.Key {
	return slices.DeleteFunc(keys, func(key config.Key) bool { return slices.Contains(names, key.Spec().Name) })
}

// Server is like [tlsconfig.Settings.Server], with the [Fallbacks] applied.
func (t *TLS) Server(setup *component.Setup) (*tls.Config, error) {
	if t.ssl != On {
		return nil, t.reportIdle(setup)
	}
	settings, filled, err := t.complete(setup, true)
	if err != nil {
		return nil, err
	}
	cfg, err := settings.Server(setup.Log)
	return cfg, nameGlobals(err, filled)
}

// Client is like [tlsconfig.Settings.Client], with the [Fallbacks] applied.
func (t *TLS) Client(setup *component.Setup) (func() *tls.Config, error) {
	if t.ssl != On {
		return nil, t.reportIdle(setup)
	}
	settings, filled, err := t.complete(setup, false)
	if err != nil {
		return nil, err
	}
	current, err := settings.Client(setup.Log)
	return current, nameGlobals(err, filled)
}

func (t *TLS) complete(setup *component.Setup, server bool) (settings tlsconfig.Settings, filled []string, err error) {
	settings = t.settings
	settings.Enabled = true
	filled, err = settings.Fill(Fallbacks(setup.Defines, server))
	return settings, filled, err
}

// reportIdle takes only a store for a sign that TLS was meant to be on. Files
// made from a template have exclude-protocols and the like either way.
func (t *TLS) reportIdle(setup *component.Setup) error {
	var errs []error
	for _, key := range t.settings.Ignored() {
		ssl := Off
		if key == tlsconfig.KeyKeystore || key == tlsconfig.KeyTruststore {
			ssl = t.ssl
		}
		errs = append(errs, ssl.Idle(setup, tlsconfig.KeySSL, key))
	}
	return errors.Join(errs...)
}

// nameGlobals says where a faulty value came from, if it is not in the file.
func nameGlobals(err error, filled []string) error {
	for _, fault := range component.Faults(err) {
		wrong, ok := errors.AsType[*config.ConfigError](fault)
		if !ok || !slices.Contains(filled, wrong.Key) {
			continue
		}
		origin := fmt.Errorf("taken from -D%s or $%s", globals[wrong.Key].property, globals[wrong.Key].variable)
		if wrong.Err != nil {
			origin = fmt.Errorf("%w: %w", origin, wrong.Err)
		}
		wrong.Err = origin
	}
	return err
}
