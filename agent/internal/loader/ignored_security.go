package loader

import (
	"maps"
	"slices"
	"strings"

	"example.com/millrace/agent/internal/tlskeys"
	"example.com/millrace/config"
)

// ignore reports a setting that no component receives. key omits the names of the
// agent and the component, because the user may call those "secure" or "auth".
func (r *report) ignore(at *setting, key, reason, hint string) {
	if looksLikeSecurity(key, at) {
		r.fail(at, "%v%s", config.ErrIgnoredSecurity, hint)
	} else {
		r.warn(at, "%s%s", reason, hint)
	}
}

func looksLikeSecurity(key string, at *setting) bool {
	return config.Properties{key: at.raw}.CheckIgnored(key) != nil
}

// isMisplacedSecurity reports whether s, which starts with no agent's name, is a security
// setting for a component that some agent has, with the agent's name wrong or missing.
func (d *document) isMisplacedSecurity(s *setting) bool {
	parts := strings.Split(s.key, ".")
	at := slices.IndexFunc(parts, func(part string) bool { return slices.Contains(lists, part) })
	if at < 0 || at > 1 || len(parts) < at+3 || !looksLikeSecurity(strings.Join(parts[at+2:], "."), s) {
		return false
	}
	defines := func(agent string) bool { return d.byKey[agent+"."+parts[at]+"."+parts[at+1]+".type"] != nil }
	return !defines(parts[0]) && slices.ContainsFunc(d.agents, defines)
}

// checkDefines refuses a -D property that looks like a security setting, unless it
// takes effect or a value refers to it.
func (l *loader) checkDefines() {
	for _, name := range slices.Sorted(maps.Keys(l.opts.Defines)) {
		refersToIt := func(s *setting) bool { return strings.Contains(s.raw, ":"+name) }
		configErr := tlskeys.CheckDefine(l.opts.Defines, name)
		if configErr != nil && !slices.ContainsFunc(l.substituter.doc.settings, refersToIt) {
			message := configErr.Err.Error()
			if configErr.Want != "" {
				message += "; want " + configErr.Want
			}
			l.fail(&setting{key: "-D" + name}, "%s", message)
		}
	}
}
