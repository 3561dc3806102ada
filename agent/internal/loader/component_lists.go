package loader

import (
	"slices"
	"strings"

	"example.com/millrace/config"
)

// A nameList is the value of a key that names components.
type nameList struct {
	names []string
	// commented are the words of its trailing comment, which Flume treats as names.
	commented []string
	at        *setting
	mask      func(string) string
}

// names removes the list called key from s, and parses it. want describes the
// list's content for an error. If want is empty, the list is optional.
func (l *loader) names(s *section, key, want string) nameList {
	var list nameList
	at, ok := l.bindKey(s, config.List(&list.names, key, ""))
	list.at = at
	if ok && list.names == nil && want != "" {
		l.fail(list.at, "not set; want %s", want)
	}
	v := l.values[list.at]
	list.commented = strings.Fields(strings.TrimPrefix(v.text, config.TrimComment(v.text)))
	list.mask = v.secrets.masker()
	if strings.Contains(config.TrimComment(v.text), ",") {
		l.noteDifference(list.at.key, differsInCommas)
	}
	return list
}

// show returns one of the list's names for a message.
func (n nameList) show(name string) string { return shorten(n.mask(name)) }

const afterHash = "%s is after the #, so it is ignored as a comment; Flume would use it"

// A componentList is the components of one role.
type componentList struct {
	nameList
	// sections are those that are listed and have settings, in the list's order.
	sections []*section
	// listed is true for those, and false for a listed name without settings.
	listed map[string]bool
}

// components removes a role's list, and the keys of its components, from s.
func (l *loader) components(s *section, r *role) componentList {
	list := componentList{nameList: l.names(s, r.list, ""), listed: map[string]bool{}}
	all := s.cutPrefix(r.list, l.report)
	parts := all.split()

	var withoutSettings []string
	for _, name := range distinct(list.names) {
		part := parts[name]
		list.listed[name] = part != nil
		if part == nil {
			withoutSettings = append(withoutSettings, name)
			continue
		}
		list.sections = append(list.sections, part)
		delete(parts, name)
	}
	l.reportWithoutSettings(list, r, withoutSettings, parts)
	for _, e := range all.entries {
		l.ignore(e.setting, e.rest, "ignored, because it names no "+r.noun, didYouMean(list.example(all, e.rest)))
	}
	for _, name := range list.commented {
		if parts[name] != nil {
			l.warn(list.at, afterHash, name)
			delete(parts, name)
		}
	}
	for _, part := range parts {
		l.reportUnlisted(list, all, part)
	}
	return list
}

// reportWithoutSettings reports listed names that have no settings.
func (l *loader) reportWithoutSettings(list componentList, r *role, withoutSettings []string, unlisted map[string]*section) {
	folded := make(map[string]string, len(unlisted))
	for name := range unlisted {
		key := strings.ToLower(name)
		folded[key] = max(folded[key], name)
	}
	for _, name := range withoutSettings {
		switch other := folded[strings.ToLower(name)]; {
		case strings.Contains(name, "."):
			l.fail(list.at, "%s: a name cannot contain a dot", list.show(name))
		case other != "":
			l.fail(list.at, "%s has no settings, but %s does; names are case-sensitive", list.show(name), shorten(other))
		case len(list.sections) == 0 && len(unlisted) > 0:
			l.fail(list.at, "%s has no settings, and the list names no %s that has settings", list.show(name), r.noun)
		case slices.Contains([]*role{sourceRole, channelRole, sinkRole}, r):
			l.warn(list.at, "the %s %s has no settings, so it is skipped", r.noun, list.show(name))
		default:
			l.fail(list.at, "the %s %s has no settings", r.noun, list.show(name))
		}
	}
}

// example returns the full name that key would have on one of the listed components.
func (list componentList) example(all *section, key string) string {
	name := "<name>"
	if len(list.sections) == 1 {
		name = list.sections[0].name
	}
	return shorten(all.prefix + "." + name + "." + key)
}

// resolveNames checks that each name in list is in to, and returns those that
// are, without duplicates.
func (l *loader) resolveNames(list nameList, to componentList, r *role) (found []string) {
	for _, name := range distinct(list.names) {
		switch usable, listed := to.listed[name]; {
		case usable:
			found = append(found, name)
		case !listed:
			l.fail(list.at, "there is no %s %s in %s", r.noun, list.show(name), shorten(to.at.key))
		case r != sinkRole: // a group runs without a sink that is skipped
			l.fail(list.at, "the %s %s has no settings", r.noun, list.show(name))
		}
	}
	for _, name := range list.commented {
		if to.listed[name] && !slices.Contains(found, name) {
			l.warn(list.at, afterHash, name)
		}
	}
	return found
}
