package rpcclient

import (
	"os"
	"strings"
	"unicode"
)

// PropertiesFromEnv returns the properties in the environment variables that begin
// with prefix and an underscore. With the prefix FLUME, FLUME_HOSTS sets hosts,
// FLUME_CLIENT_TYPE sets client.type, FLUME_MAX_BACKOFF sets maxBackoff, and
// FLUME_HOSTS_H1 sets hosts.h1. Letter case and punctuation do not matter.
//
// An empty variable counts as unset. One that matches no key is kept under the rest
// of its name, so that [New] reports it as it does any unknown key. With an empty
// prefix, only the variables that match a key are taken.
//
// To let the environment override defaults or a file, use [maps.Copy].
func PropertiesFromEnv(prefix string) Properties {
	if prefix != "" {
		prefix = strings.TrimSuffix(prefix, "_") + "_"
	}
	variables := Properties{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if len(name) > len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) && strings.TrimSpace(value) != "" {
			variables[name[len(prefix):]] = value
		}
	}

	keys := keysByLetters(variables)
	props := Properties{}
	for name, value := range variables {
		key, known := keys[letters(name)]
		if !known {
			key = strings.ReplaceAll(strings.ToLower(name), "_", "-")
			if host, ok := strings.CutPrefix(strings.ToLower(name), KeyHosts+"_"); ok {
				key = KeyHostsPrefix + host
			}
		}
		// Of two variables for one key, the same one wins in every run.
		if (known || prefix != "") && value > props[key] {
			props[key] = value
		}
	}
	return props
}

// keysByLetters returns every key, those of the hosts that variables list included.
func keysByLetters(variables Properties) map[string]string {
	keys := map[string]string{}
	hosts, _ := variables.Lookup(KeyHosts)
	for _, name := range strings.FieldsFunc(hosts, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		keys[letters(KeyHostsPrefix+name)] = KeyHostsPrefix + name
	}
	for _, spec := range Keys() {
		if !strings.HasPrefix(spec.Name, KeyHostsPrefix) {
			keys[letters(spec.Name)] = spec.Name
		}
	}
	return keys
}

// letters returns the letters and digits of name, in lower case.
func letters(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
