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

// A policy is the protocols and cipher suites that a connection may use.
type policy struct {
	min, max uint16
	suites   []uint16 // nil for Go's defaults
}

// protocols are Java's names in upper case. Those that Go lacks map to 0.
var protocols = map[string]uint16{
	"SSLV2HELLO": 0, "SSLV2": 0, "SSLV3": 0,
	"TLSV1": tls.VersionTLS10, "TLSV1.0": tls.VersionTLS10, "TLSV1.1": tls.VersionTLS11,
	"TLSV1.2": tls.VersionTLS12, "TLSV1.3": tls.VersionTLS13,
}

// policy applies the include and exclude keys. Where Go cannot follow them
// exactly, it allows less than they do, never more, and logs that.
func (s *Settings) policy(log *slog.Logger) (policy, error) {
	versions, versionsErr := s.versions(log)
	suites, suitesErr := s.suites(log)
	if err := errors.Join(versionsErr, suitesErr); err != nil {
		return policy{}, err
	}
	var p policy
	if len(s.includeSuites)+len(s.excludeSuites) > 0 {
		var err error
		if versions, err = s.versionsFor(log, suites, versions); err != nil {
			return policy{}, err
		}
		for _, suite := range suites {
			p.suites = append(p.suites, suite.ID)
		}
	}
	p.max = slices.Max(versions)
	for p.min = p.max; slices.Contains(versions, p.min-1); {
		p.min--
	}
	if slices.Min(versions) < p.min {
		log.Warn("the allowed TLS versions are not consecutive, so those below the gap are disabled", "lowest", tls.VersionName(p.min))
	}
	if p.min < tls.VersionTLS12 {
		log.Warn("an insecure TLS version is allowed", "key", KeyIncludeProtocols, "protocol", tls.VersionName(p.min))
	}
	return p, nil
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
		log.Warn("SSL protocols are never used, even if listed", "key", KeyIncludeProtocols)
	}
	versions := slices.DeleteFunc(included, func(v uint16) bool { return v == 0 || slices.Contains(excluded, v) })
	if len(versions) == 0 {
		return nil, listError(errors.New("leaves no protocol"), "TLSv1.2 or TLSv1.3 to remain",
			listKey(KeyIncludeProtocols, s.includeProtocols), listKey(KeyExcludeProtocols, s.excludeProtocols))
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
		log.Warn("cipher suites are misspelt, or not implemented and so never used", "key", key, "suites", unknown)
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
		return nil, listError(cause, "all three TLS 1.3 suites, or TLSv1.2 and one of its suites",
			listKey(KeyIncludeCipherSuites, s.includeSuites), listKey(KeyExcludeCipherSuites, s.excludeSuites))
	}
	if lose13 {
		log.Warn("TLS 1.3 is off, because its cipher suites cannot be chosen individually", "missing", missing)
	}
	return versions, nil
}

// listError reports the exclude key if it is set, and otherwise the include key.
func listError(cause error, want string, include, exclude setKey) error {
	key := include
	if exclude.set {
		key = exclude
		if include.set {
			cause = fmt.Errorf("with %s, %w", include.name, cause)
		}
	}
	return &config.ConfigError{Key: key.name, Value: key.shown, Err: cause, Want: want}
}
