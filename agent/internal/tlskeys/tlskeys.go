// Package tlskeys gives sources and sinks their TLS keys, read as a Flume agent
// reads them: with global fallbacks, and with unused keys allowed beside ssl = false.
//
// A component holds a [TLS], declares its ServerKeys or ClientKeys, and calls
// Server or Client when it is configured.
package tlskeys

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/internal/rpc/tlsconfig"
)

// A Switch is a key that turns on a protection. Unlike a bool, it distinguishes
// an explicit false from a key that the user forgot to set.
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

// ReportUnused reports a key that does nothing because the switch called name is not
// on. That is a warning if it is off, and an error if it is unset, since the
// author of the key may then expect a protection that is not there.
func (s Switch) ReportUnused(setup *component.Setup, name, key string) error {
	if s == Off {
		setup.Warn(key, "has no effect, because "+name+" is false")
		return nil
	}
	return &config.ConfigError{
		Key: key, Err: errors.New("has no effect, because " + name + " is not set"),
		Want: name + " = true, or " + name + " = false to confirm that it is off",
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

// URLKeys declares the keys of a sink whose URL says whether it uses TLS.
func (t *TLS) URLKeys() []config.Key { return without(t.settings.Keys(), tlsconfig.KeySSL) }

func without(keys []config.Key, names ...string) []config.Key {
	return slices.DeleteFunc(keys, func(key config.Key) bool { return slices.Contains(names, key.Spec().Name) })
}

// Server is like [tlsconfig.Settings.Server], with the [Fallbacks] applied.
func (t *TLS) Server(setup *component.Setup) (*tls.Config, error) {
	return configure(t, setup, (*tlsconfig.Settings).Server, tlsconfig.KeyKeystore)
}

// Client is like [tlsconfig.Settings.Client], with the [Fallbacks] applied.
func (t *TLS) Client(setup *component.Setup) (func() *tls.Config, error) {
	return configure(t, setup, (*tlsconfig.Settings).Client, tlsconfig.KeyTruststore)
}

// ClientWithGlobalKeystore is like [TLS.Client], but falls back on the global keystore too,
// as only Flume's Kafka clients do.
func (t *TLS) ClientWithGlobalKeystore(setup *component.Setup) (func() *tls.Config, error) {
	return configure(t, setup, (*tlsconfig.Settings).Client, tlsconfig.KeyTruststore, tlsconfig.KeyKeystore)
}

// ClientProperties checks the keys as [TLS.Client] does, and returns those that apply, for
// an RPC client. That client reads the stores itself, and repeats any warnings about them.
func (t *TLS) ClientProperties(setup *component.Setup) (config.Properties, error) {
	return configure(t, setup, func(s *tlsconfig.Settings, _ *slog.Logger) (config.Properties, error) {
		if _, err := s.Client(slog.New(slog.DiscardHandler)); err != nil {
			return nil, err
		}
		return s.Properties(), nil
	}, tlsconfig.KeyTruststore)
}

// ForURL is [TLS.Client] for the keys of [TLS.URLKeys]. urlKey is the key that has the URL.
func (t *TLS) ForURL(setup *component.Setup, urlKey string, https bool) (func() *tls.Config, error) {
	if !https {
		var errs []error
		for _, key := range t.settings.Ignored() {
			errs = append(errs, &config.ConfigError{Key: key, Err: errors.New("has no effect without TLS"), Want: "an " + urlKey + " that starts with https://"})
		}
		return nil, errors.Join(errs...)
	}
	log, configured := CaptureWarnings(setup.Log, setup.Warn)
	defer configured()
	t.ssl = On
	return t.Client(&component.Setup{Defines: setup.Defines, Log: log})
}

// configure calls build on t's settings with the fallbacks applied, if ssl is on.
func configure[T any](t *TLS, setup *component.Setup, build func(*tlsconfig.Settings, *slog.Logger) (T, error), globalStores ...string) (result T, err error) {
	if t.ssl != On {
		return result, t.reportUnused(setup)
	}
	settings := t.settings
	settings.Enabled = true
	filled, err := settings.Fill(Fallbacks(setup.Defines, globalStores...))
	if err != nil {
		return result, err
	}
	result, err = build(&settings, setup.Log)
	return result, nameGlobals(err, filled)
}

// reportUnused reports the TLS keys that are set while ssl is not on. Only a keystore or
// a truststore shows that the user wanted TLS: files made from a template have keys
// such as exclude-protocols either way.
func (t *TLS) reportUnused(setup *component.Setup) error {
	var errs []error
	for _, key := range t.settings.Ignored() {
		ssl := Off
		if key == tlsconfig.KeyKeystore || key == tlsconfig.KeyTruststore {
			ssl = t.ssl
		}
		errs = append(errs, ssl.ReportUnused(setup, tlsconfig.KeySSL, key))
	}
	return errors.Join(errs...)
}

// nameGlobals adds the origin of an invalid value that came from a fallback.
func nameGlobals(err error, filled []string) error {
	for _, fault := range component.Faults(err) {
		configErr, ok := errors.AsType[*config.ConfigError](fault)
		if !ok || !slices.Contains(filled, configErr.Key) {
			continue
		}
		origin := fmt.Errorf("taken from -D%s or $%s", globals[configErr.Key].property, globals[configErr.Key].variable)
		if configErr.Err != nil {
			origin = fmt.Errorf("%w: %w", origin, configErr.Err)
		}
		configErr.Err = origin
	}
	return err
}
