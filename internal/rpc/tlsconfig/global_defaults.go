package tlsconfig

import (
	"example.com/millrace/config"
)

// Fill gives each unset store, password and list its value in fallbacks, and
// returns the keys that it filled. A password is filled only if its store is set.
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
	text(KeyKeystore, &s.keystore, other.keystore)
	if s.keystore != "" {
		text(KeyKeystorePassword, &s.keystorePassword, other.keystorePassword)
	}
	text(KeyTruststore, &s.truststore, other.truststore)
	if s.truststore != "" {
		text(KeyTruststorePassword, &s.truststorePassword, other.truststorePassword)
	}
	list(KeyIncludeProtocols, &s.includeProtocols, other.includeProtocols)
	list(KeyExcludeProtocols, &s.excludeProtocols, other.excludeProtocols)
	list(KeyIncludeCipherSuites, &s.includeSuites, other.includeSuites)
	list(KeyExcludeCipherSuites, &s.excludeSuites, other.excludeSuites)
	return filled, nil
}

// Ignored returns the keys that are set and do nothing because ssl is not true.
func (s *Settings) Ignored() (keys []string) {
	if s.Enabled {
		return nil
	}
	for _, err := range s.missingPrerequisites() {
		keys = append(keys, err.Key)
	}
	return keys
}
