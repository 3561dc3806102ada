package loader

import (
	"slices"
	"strings"

	"example.com/millrace/config"
)

// A nameList is the value of a key that names components.
type nameList struct {
	names []string
	// commented are the words of its trailing comment, which Flume takes for names.
	commented []string
	at        *setting
	mask      func(string) string
}

// names cuts the list called key out of s. It must be set, unless want, which
// says what it should hold, is empty.
func (l *loader) names(s *section, key, want string) nameList {
	var list nameList
	own := s.only(key)
	sound := l.bind(own, config.List(&list.names, key, ""))
	list.at = own.locator().find(key)
	if sound && list.names == nil && want != "" {
		l.fail(list.at, "not set; want %s", want)
	}
	v := l.values[list.at]
	list.commented = strings.Fields(strings.TrimPrefix(v.text, config.TrimComment(v.text)))
	list.mask = v.secrets.masker()
	if strings.Contains(config.TrimComment(v.text), ",") {
		l.differ(list.at.key, differsInCommas)
	}
	return list
}

// show returns one of the list's names for a message.
func (n nameList) show(name string) string { return clip(n.mask(name)) }

const afterHash = "%s is after the #, so it is left out; Flume would use it"

// A roster is the components of one role.
type roster struct {
	nameList
	// sections are those that are listed and have settings, in the list's order.
	sections []*section
	// listed is true for those, and false for a listed name without settings.
	listed map[string]bool
}

// roster cuts a role's list and its components' keys out of s.
func (l *loader) roster(s *section, r *role) roster {
	ro := roster{nameList: l.names(s, r.list, ""), listed: map[string]bool{}}
	all := s.below(r.list, l.report)
	parts := all.split()

	var bare []string
	for _, name := range distinct(ro.names) {
		part := parts[name]
		if ro.listed[name] = part != nil; part == nil {
			bare = append(bare, name)
			continue
		}
		ro.sections = append(ro.sections, part)
		delete(parts, name)
	}
	l.reportBare(ro, r, bare, parts)
	for _, e := range all.entries {
		l.ignore(e.setting, e.rest, "ignored, because it names no "+r.noun, didYouMean(ro.example(all, e.rest)))
	}
	for _, name := range ro.commented {
		if parts[name] != nil {
			l.warn(ro.at, afterHash, name)
			delete(parts, name)
		}
	}
	for _, part := range parts {
		l.reportUnlisted(ro, all, part)
	}
	return ro
}

// reportBare reports listed names that have no settings.
func (l *loader) reportBare(ro roster, r *role, bare []string, unlisted map[string]*section) {
	folded := make(map[string]string, len(unlisted))
	for name := range unlisted {
		key := strings.ToLower(name)
		folded[key] = max(folded[key], name)
	}
	for _, name := range bare {
		switch other := folded[strings.ToLower(name)]; {
		case strings.Contains(name, "."):
			l.fail(ro.at, "%s: a name cannot hold a dot", ro.show(name))
		case other != "":
			l.fail(ro.at, "%s has no settings, but %s has; names are case-sensitive", ro.show(name), clip(other))
		case len(ro.sections) == 0 && len(unlisted) > 0:
			l.fail(ro.at, "%s has no settings, and no %s that has any is listed", ro.show(name), r.noun)
		case slices.Contains([]*role{sourceRole, channelRole, sinkRole}, r):
			l.warn(ro.at, "the %s %s has no settings, and is left out", r.noun, ro.show(name))
		default:
			l.fail(ro.at, "the %s %s has no settings", r.noun, ro.show(name))
		}
	}
}

// example returns key as one of the roster's components would have it.
func (ro roster) example(all *section, key string) string {
	name := "<name>"
	if len(ro.sections) == 1 {
		name = ro.sections[0].name
	}
	return clip(all.prefix + "." + name + "." + key)
}

// refer checks that each name in list is one of the roster's, and returns those
// that are, without repeats.
func (l *loader) refer(list nameList, to roster, r *role) (found []string) {
	for _, name := range distinct(list.names) {
		switch usable, listed := to.listed[name]; {
		case usable:
			found = append(found, name)
		case !listed:
			l.fail(list.at, "there is no %s %s in %s", r.noun, list.show(name), clip(to.at.key))
		case r != sinkRole: // a group does without a sink that is left out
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
