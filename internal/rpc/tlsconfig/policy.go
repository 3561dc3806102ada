package tlsconfig

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"example.com/millrace/config"
)

// protocols are Java's names in upper case. Those that Go lacks map to 0.
var protocols = map[string]uint16{
	"SSLV2HELLO": 0, "SSLV2": 0, "SSLV3": 0,
	"TLSV1": tls.VersionTLS10, "TLSV1.0": tls.VersionTLS10, "TLSV1.1": tls.VersionTLS11,
	"TLSV1.2": tls.VersionTLS12, "TLSV1.3": tls.VersionTLS13,
}

// policy returns a configuration with the protocols and cipher suites that the include and
// exclude keys allow. Where Go cannot follow them exactly, it allows less than they do,
// never more, and logs that.
func (s *Settings) policy(log *slog.Logger) (*tls.Config, error) {
	versions, versionsErr := s.versions(log)
	suites, suitesErr := s.suites(log)
	if err := errors.Join(versionsErr, suitesErr); err != nil {
		return nil, err
	}
	cfg := new(tls.Config)
	if len(s.includeSuites)+len(s.excludeSuites) > 0 {
		var err error
		if versions, err = s.versionsFor(log, suites, versions); err != nil {
			return nil, err
		}
		for _, suite := range suites {
			cfg.CipherSuites = append(cfg.CipherSuites, suite.ID)
		}
	}
	cfg.MaxVersion = slices.Max(versions)
	for cfg.MinVersion = cfg.MaxVersion; slices.Contains(versions, cfg.MinVersion-1); {
		cfg.MinVersion--
	}
	if slices.Min(versions) < cfg.MinVersion {
		log.Warn("the allowed TLS versions are not consecutive, so those below the gap are disabled", "lowest", tls.VersionName(cfg.MinVersion))
	}
	if cfg.MinVersion < tls.VersionTLS12 {
		log.Warn("an insecure TLS version is allowed", "key", KeyIncludeProtocols, "protocol", tls.VersionName(cfg.MinVersion))
	}
	return cfg, nil
}

func (s *Settings) versions(log *slog.Logger) ([]uint16, error) {
	included, includeErr := parseProtocols(KeyIncludeProtocols, s.includeProtocols)
	excluded, excludeErr := parseProtocols(KeyExcludeProtocols, s.excludeProtocols)
	if err := errors.Join(includeErr, excludeErr); err != nil {
		return nil, err
	}
	if len(included) == 0 {
		included = []uint16{tls.VersionTLS12, tls.VersionTLS13}
	}
	if slices.Contains(included, 0) {
		log.Warn("ignoring the SSL versions in the list of protocols; only TLS is supported", "key", KeyIncludeProtocols)
	}
	versions := slices.DeleteFunc(included, func(v uint16) bool { return v == 0 || slices.Contains(excluded, v) })
	if len(versions) == 0 {
		return nil, s.listError(KeyIncludeProtocols, KeyExcludeProtocols, errors.New("leaves no protocol enabled"), "TLSv1.2 or TLSv1.3 to remain")
	}
	return versions, nil
}

func parseProtocols(key string, names []string) ([]uint16, error) {
	versions := make([]uint16, len(names))
	for i, name := range names {
		version, ok := protocols[strings.ToUpper(name)]
		if !ok {
			return nil, &config.ConfigError{Key: key, Value: name, Want: "TLSv1.3, TLSv1.2, TLSv1.1, TLSv1, SSLv3 or SSLv2Hello"}
		}
		versions[i] = version
	}
	return versions, nil
}

func (s *Settings) suites(log *slog.Logger) ([]*tls.CipherSuite, error) {
	included, includeErr := parseSuites(log, KeyIncludeCipherSuites, s.includeSuites)
	excluded, excludeErr := parseSuites(log, KeyExcludeCipherSuites, s.excludeSuites)
	if len(s.includeSuites) == 0 {
		included = tls.CipherSuites()
	}
	suites := slices.DeleteFunc(included, func(suite *tls.CipherSuite) bool { return hasSuite(excluded, suite) })
	for _, suite := range suites {
		if suite.Insecure {
			log.Warn("an insecure cipher suite is allowed", "key", KeyIncludeCipherSuites, "suite", suite.Name)
		}
	}
	return suites, errors.Join(includeErr, excludeErr)
}

func parseSuites(log *slog.Logger, key string, names []string) ([]*tls.CipherSuite, error) {
	known := append(tls.CipherSuites(), tls.InsecureCipherSuites()...)
	var suites []*tls.CipherSuite
	var unknown []string
	for _, name := range names {
		// Java keeps the prefix SSL for the oldest suites.
		prefix, rest, _ := strings.Cut(strings.ToUpper(name), "_")
		if prefix != "TLS" && prefix != "SSL" || strings.ContainsAny(rest, ".*:") {
			return nil, &config.ConfigError{
				Key: key, Value: name, Want: "Java's names, such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
			}
		}
		if i := slices.IndexFunc(known, func(suite *tls.CipherSuite) bool { return suite.Name == "TLS_"+rest }); i >= 0 {
			suites = append(suites, known[i])
		} else {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) > 0 {
		log.Warn("ignoring cipher suites that are misspelt or not supported", "key", key, "suites", unknown)
	}
	return suites, nil
}

func hasSuite(suites []*tls.CipherSuite, suite *tls.CipherSuite) bool {
	return slices.ContainsFunc(suites, func(s *tls.CipherSuite) bool { return s.ID == suite.ID })
}

// versionsFor returns the versions that can be used with only these suites.
func (s *Settings) versionsFor(log *slog.Logger, suites []*tls.CipherSuite, versions []uint16) ([]uint16, error) {
	// Go offers all of its TLS 1.3 suites or none.
	var missing []string
	for _, suite := range tls.CipherSuites() {
		if slices.Contains(suite.SupportedVersions, tls.VersionTLS13) && !hasSuite(suites, suite) {
			missing = append(missing, suite.Name)
		}
	}
	lose13 := len(missing) > 0 && slices.Contains(versions, tls.VersionTLS13)
	versions = slices.DeleteFunc(versions, func(v uint16) bool {
		return v == tls.VersionTLS13 && lose13 ||
			!slices.ContainsFunc(suites, func(suite *tls.CipherSuite) bool { return slices.Contains(suite.SupportedVersions, v) })
	})
	if len(versions) == 0 {
		cause := errors.New("leaves no suite for the allowed protocols")
		if lose13 {
			cause = fmt.Errorf("%w: TLS 1.3 cannot be used without %s", cause, strings.Join(missing, " and "))
		}
		return nil, s.listError(KeyIncludeCipherSuites, KeyExcludeCipherSuites, cause, "all three TLS 1.3 suites, or TLSv1.2 and one of its suites")
	}
	if lose13 {
		log.Warn("TLS 1.3 is off, because the settings leave out some of its cipher suites and it needs all of them", "missing", missing)
	}
	return versions, nil
}

// listError reports the exclude key if it is set, and otherwise the include key.
func (s *Settings) listError(include, exclude string, cause error, want string) error {
	key, props := include, s.Properties()
	if props[exclude] != "" {
		key = exclude
		if props[include] != "" {
			cause = fmt.Errorf("with %s, %w", include, cause)
		}
	}
	return &config.ConfigError{Key: key, Value: props[key], Err: cause, Want: want}
}
