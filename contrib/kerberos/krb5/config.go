package krb5

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/types"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxIncludeDepth = 8

// includable matches the files that an includedir line includes.
var includable = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)

// defaults are Java's and MIT's, where the library's differ.
var defaults = []string{
	"dns_lookup_kdc = true",
	"default_tkt_enctypes = " + encryptionTypes,
	"default_tgs_enctypes = " + encryptionTypes,
}

const encryptionTypes = "aes256-sha1 aes128-sha1 aes256-sha2 aes128-sha2 des3-cbc-sha1-kd rc4-hmac"

// supportedSettings are the settings of [libdefaults] that affect a client with a keytab.
var supportedSettings = []string{
	"allow_weak_crypto", "canonicalize", "clockskew", "default_realm", "default_tgs_enctypes", "default_tkt_enctypes",
	"dns_lookup_kdc", "extra_addresses", "forwardable", "noaddresses", "proxiable", "ticket_lifetime", "udp_preference_limit",
}

// ConfigProperty is the Java system property that holds the path of krb5.conf.
const ConfigProperty = "java.security.krb5.conf"

// loadConfig reads krb5.conf from path, or else from where MIT's tools would.
func loadConfig(path string) (conf *config.Config, err error) {
	path = cmp.Or(path, os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	all := sections{libdefaults: slices.Clone(defaults)}
	if err := all.read(path, 0); err != nil {
		return nil, fmt.Errorf("cannot read krb5.conf (set its path with KRB5_CONFIG, or for an agent with -D%s): %w", ConfigProperty, err)
	}
	if conf, err = all.parse(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// The library keeps trying to renew a ticket that expired while the KDC was
	// down. One that is not renewable is replaced from the keytab instead.
	types.UnsetFlag(&conf.LibDefaults.KDCDefaultOptions, flags.RenewableOK)
	return conf, nil
}

// sections are the lines below each heading. The library does not support
// included files, and keeps only the last of a repeated [realms].
type sections map[string][]string

const (
	libdefaults = "libdefaults"
	realms      = "realms"
	domainRealm = "domain_realm"
)

func (s sections) read(path string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s: includes are nested more than %d deep", path, maxIncludeDepth)
	}
	raw, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(raw))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	var heading string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		directive, target, _ := strings.Cut(line, " ")
		switch {
		case directive == "include":
			err = s.read(strings.TrimSpace(target), depth+1)
		case directive == "includedir":
			err = s.readDir(strings.TrimSpace(target), depth+1)
		case strings.HasPrefix(line, "["):
			heading, _, _ = strings.Cut(strings.ToLower(line[1:]), "]")
		case line == "" || line[0] == '#' || line[0] == ';':
		case line == "{" && len(s[heading]) > 0:
			s[heading][len(s[heading])-1] += line
		default:
			s[heading] = append(s[heading], line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s sections) readDir(dir string, depth int) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if err == nil && !entry.IsDir() && includable.MatchString(entry.Name()) {
			err = s.read(filepath.Join(dir, entry.Name()), depth)
		}
	}
	return err
}

func (s sections) parse() (conf *config.Config, err error) {
	var text strings.Builder
	for _, heading := range []string{libdefaults, realms, domainRealm} {
		fmt.Fprintf(&text, "[%s]\n%s\n", heading, strings.Join(s.relevantLines(heading), "\n"))
	}
	defer func() {
		if recover() != nil { // as the library does on some misplaced braces
			err = errors.New("a realm is malformed: give each brace and each setting a line of its own")
		}
	}()
	return config.NewFromString(text.String())
}

// relevantLines leaves out the lines that have no effect here. The library rejects many lines
// that distributions ship, such as nested blocks and newer values.
func (s sections) relevantLines(heading string) (kept []string) {
	depth := 0
	for _, line := range s[heading] {
		name, value, _ := strings.Cut(line, "=")
		name, value = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value)
		if strings.HasPrefix(line, "}") {
			depth--
		}
		switch {
		case heading == libdefaults:
			if strings.HasSuffix(name, "_enctypes") {
				line = strings.ReplaceAll(line, ",", " ")
			}
			if depth == 0 && slices.Contains(supportedSettings, name) {
				kept = append(kept, line)
			}
		case depth <= 0 || depth == 1 && name == "kdc":
			kept = append(kept, line)
		}
		if strings.HasPrefix(value, "{") && !strings.Contains(value, "}") {
			depth++
		}
	}
	return kept
}
