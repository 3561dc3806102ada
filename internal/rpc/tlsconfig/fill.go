package tlsconfig

import (
	"errors"

	"example.com/millrace/config"
)

// Fill gives each unset store, password and list its value in fallbacks, and
// returns the keys that it filled. A password is filled only beside its store.
func (s *Settings) Fill(fallbacks config.Properties) (filled []string, err error) {
	var other Settings
	if _, err := config.Bind(fallbacks, other.Keys()); err != nil {
		return nil, err
	}
	text := func(key string, own *string, fallback string) {
		if *own == "" && fallback != "" {
			*own, filled = fallback, append(filled, key)
		}
	}
	list := func(key string, own *[]string, fallback []string) {
		if len(*own) == 0 && len(fallback) > 0 {
			*own, filled = fallback, append(filled, key)
		}
	}
	if text(KeyKeystore, &s.keystore, other.keystore); s.keystore != "" {
		text(KeyKeystorePassword, &s.keystorePassword, other.keystorePassword)
	}
	if text(KeyTruststore, &s.truststore, other.truststore); s.truststore != "" {
		text(KeyTruststorePassword, &s.truststorePassword, other.truststorePassword)
	}
	list(KeyIncludeProtocols, &s.includeProtocols, other.includeProtocols)
	list(KeyExcludeProtocols, &s.excludeProtocols, other.excludeProtocols)
	list(KeyIncludeCipherSuites, &s.includeSuites, other.includeSuites)
	list(KeyExcludeCipherSuites, &s.excludeSuites, other.excludeSuites)
	return filled, nil
}

// Idle returns the keys that are set and do nothing because ssl is not true.
func (s *Settings) Idle() []string {
	joined, ok := s.checkPrerequisites().(interface{ Unwrap() []error })
	if !ok || s.Enabled {
		return nil
	}
	var keys []string
	for _, err := range joined.Unwrap() {
		var fault *config.ConfigError
		if errors.As(err, &fault) {
			keys = append(keys, fault.Key)
		}
	}
	return keys
}
