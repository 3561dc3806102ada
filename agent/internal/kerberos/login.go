// Package kerberos logs in to a KDC from a keytab, for Kafka and HDFS.
package kerberos

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"
)

// A Login is a principal, with its keytab and configuration.
type Login struct {
	name, realm string
	keytabPath  string
	config      *config.Config
}

// NewLogin reads the keytab and krb5.conf, and checks that they match the
// principal, in which _HOST stands for this machine. It does not contact the KDC.
// defines are the agent's -D arguments.
func NewLogin(principal, keytabPath string, defines map[string]string) (*Login, error) {
	conf, err := loadConfig(defines)
	if err != nil {
		return nil, err
	}
	name, realm, _ := strings.Cut(principal, "@")
	l := &Login{name: name, realm: cmp.Or(realm, conf.LibDefaults.DefaultRealm), keytabPath: keytabPath, config: conf}
	if l.realm == "" {
		return nil, fmt.Errorf("the principal %s has no @REALM, and krb5.conf has no default_realm", principal)
	}
	keys, err := readKeytab(keytabPath)
	if err != nil {
		return nil, err
	}
	inKeytab := principals(keys)
	if service, ok := strings.CutSuffix(name, "/_HOST"); ok {
		host, err := os.Hostname()
		if err != nil {
			return nil, fmt.Errorf("cannot expand _HOST: %w", err)
		}
		l.name = forHost(service, strings.ToLower(host), l.realm, inKeytab)
	}
	if !slices.Contains(inKeytab, l.String()) {
		return nil, fmt.Errorf("the keytab %s has no key for %s, only for %s", keytabPath, l, strings.Join(inKeytab, ", "))
	}
	return l, nil
}

// String returns the whole principal.
func (l *Login) String() string { return l.name + "@" + l.realm }

// Connect logs in. It reads the keytab again, since keys are rotated. The client
// keeps its ticket fresh until the caller destroys it.
func (l *Login) Connect() (*client.Client, error) {
	keys, err := readKeytab(l.keytabPath)
	if err != nil {
		return nil, err
	}
	conf := *l.config
	conf.LibDefaults.DefaultTktEnctypeIDs = l.usableTypes(keys)
	if len(conf.LibDefaults.DefaultTktEnctypeIDs) == 0 {
		return nil, fmt.Errorf("the keytab %s has no key for %s of a type in krb5.conf's default_tkt_enctypes: %s",
			l.keytabPath, l, strings.Join(conf.LibDefaults.DefaultTktEnctypes, " "))
	}
	// Active Directory does not respond to a request for FAST, and Java makes none.
	c := client.NewWithKeytab(l.name, l.realm, keys, &conf, client.DisablePAFXFAST(true))
	if err := c.Login(); err != nil {
		return nil, fmt.Errorf("Kerberos authentication failed for %s: %w", l, err) //nolint:staticcheck // a proper noun
	}
	return c, nil
}

// usableTypes returns the encryption types that are allowed and have a key. A KDC
// uses the first type that it is offered, and may have keys that the keytab lacks.
func (l *Login) usableTypes(keys *keytab.Keytab) []int32 {
	inKeytab := map[int32]bool{}
	for _, entry := range keys.Entries {
		if entry.Principal.String() == l.String() {
			inKeytab[entry.Key.KeyType] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(l.config.LibDefaults.DefaultTktEnctypeIDs), func(id int32) bool { return !inKeytab[id] })
}

// forHost returns the principal name of a service on host. A machine often knows only its
// short name, so the domain comes from the keytab. Java gets it from DNS.
func forHost(service, host, realm string, inKeytab []string) string {
	short := service + "/" + host
	if !slices.Contains(inKeytab, short+"@"+realm) {
		for _, principal := range inKeytab {
			if name, inRealm := strings.CutSuffix(principal, "@"+realm); inRealm && strings.HasPrefix(name, short+".") {
				return name
			}
		}
	}
	return short
}

func readKeytab(path string) (*keytab.Keytab, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the keytab: %w", err)
	}
	keys := keytab.New()
	// The library's errors quote the file, including its secret keys.
	if keys.Unmarshal(raw) != nil || len(keys.Entries) == 0 {
		return nil, fmt.Errorf("%s is not a keytab, or is empty or damaged", path)
	}
	return keys, nil
}

func principals(keys *keytab.Keytab) (names []string) {
	for _, entry := range keys.Entries {
		names = append(names, entry.Principal.String())
	}
	slices.Sort(names)
	return slices.Compact(names)
}
