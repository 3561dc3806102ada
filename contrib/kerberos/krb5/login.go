// Package krb5 is the Kerberos code that package kerberos shares with the agent's Kafka
// and HDFS components: krb5.conf, logins from a keytab, and GSSAPI contexts.
//
// It is exported only because the agent is another module, and it may change in any release.
package krb5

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

// anyHost ends a principal's name in which the host is still to be filled in.
const anyHost = "/_HOST"

// A Login is a principal, with its keytab and configuration.
type Login struct {
	name, realm string
	keytabPath  string
	config      *config.Config
}

// NewLogin reads the keytab and krb5.conf, and checks that they match the
// principal, in which _HOST stands for this machine. It does not contact the KDC.
// An empty configPath means $KRB5_CONFIG or /etc/krb5.conf.
func NewLogin(principal, keytabPath, configPath string) (*Login, error) {
	conf, err := loadConfig(configPath)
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
	if service, ok := strings.CutSuffix(name, anyHost); ok {
		if l.name, err = forThisHost(service, l.realm, inKeytab); err != nil {
			return nil, err
		}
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
	c, err := l.newClient()
	if err != nil {
		return nil, err
	}
	if err := c.Login(); err != nil {
		return nil, l.failed(err)
	}
	return c, nil
}

func (l *Login) failed(err error) error {
	return fmt.Errorf("Kerberos authentication failed for %s: %w", l, err) //nolint:staticcheck // a proper noun
}

func (l *Login) newClient() (*client.Client, error) {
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
	return client.NewWithKeytab(l.name, l.realm, keys, &conf, client.DisablePAFXFAST(true)), nil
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

// forThisHost returns the principal name of a service on this machine. The host name often
// lacks the domain, so that comes from the keytab. Java gets it from DNS.
func forThisHost(service, realm string, inKeytab []string) (string, error) {
	host, err := os.Hostname()
	if err != nil {
		return "", fmt.Errorf("cannot expand _HOST: %w", err)
	}
	short := service + "/" + strings.ToLower(host)
	if !slices.Contains(inKeytab, short+"@"+realm) {
		for _, principal := range inKeytab {
			if name, inRealm := strings.CutSuffix(principal, "@"+realm); inRealm && strings.HasPrefix(name, short+".") {
				return name, nil
			}
		}
	}
	return short, nil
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
