package loader

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"example.com/millrace/config"
)

// ResolveDefines returns the -D properties whose names start with prefix, in any letter
// case. It removes the prefix, and resolves references as in a file, so that a secret
// need not be on the command line. A reference with no value is an error. mask hides
// what the references gave in a message.
func ResolveDefines(defines map[string]string, prefix string) (props config.Properties, mask func(string) string, err error) {
	var (
		r    report
		all  secrets
		errs []error
	)
	props, u := config.Properties{}, newSubstituter(new(document), defines, &r)
	for _, name := range slices.Sorted(maps.Keys(defines)) {
		if len(name) >= len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) {
			s := &setting{key: name, raw: defines[name]}
			x, _ := u.expand(s, s.raw)
			if len(x.unresolved) > 0 {
				r.fail(s, "has a ${...} with no value")
			}
			props[name[len(prefix):]] = string(x.text)
			all += secrets(x.secrets)
		}
	}
	for _, p := range r.problems {
		errs = append(errs, &config.ConfigError{Key: p.Key, Err: errors.New(p.Message)})
	}
	return props, all.masker(), errors.Join(errs...)
}
