package loader

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

const unknownKey = "unknown key, ignored"

var variableReference = regexp.MustCompile(`\$\{([^${}:]+)`)

// splitByAgent returns each agent's keys, and warns of keys that belong to no agent.
func splitByAgent(doc *document, r *report) map[string]*section {
	variables, explained := map[string]bool{}, map[string]bool{}
	for _, s := range doc.settings {
		for _, match := range variableReference.FindAllStringSubmatch(s.raw, -1) {
			variables[match[1]] = true
		}
	}
	sections := make(map[string]*section, len(doc.agents))
	for _, name := range doc.agents {
		sections[name] = &section{name: name, prefix: name}
	}
	for _, s := range doc.settings {
		first, rest, _ := strings.Cut(s.key, ".")
		second, _, _ := strings.Cut(rest, ".")
		ofComponent := slices.Contains(lists, strings.ToLower(second))
		switch own := sections[first]; {
		case variables[s.key] && !ofComponent:
		case own != nil:
			own.anchor = cmp.Or(own.anchor, s)
			own.entries = append(own.entries, entry{rest, s})
		case doc.isMisplacedSecurity(s):
			r.fail(s, "%v, because it does not start with an agent's name; the agents are: %s", config.ErrIgnoredSecurity, doc.agentNames())
		case explained[first]:
		case ofComponent:
			explained[first] = true
			r.warn(s, "ignored, because there is no agent %q; defined: %s", shorten(first), doc.agentNames())
		default:
			r.warn(s, "ignored, because it does not start with an agent's name and no value refers to it")
		}
	}
	return sections
}

// reportUnknownKeys reports the agent's keys that are under none of its lists of components.
func (l *loader) reportUnknownKeys(s *section, byRole map[*role]componentList) {
	for _, e := range s.entries {
		first, _, _ := strings.Cut(e.rest, ".")
		meant, key := "", e.rest
		if list := config.Suggest(first, lists...); list != "" {
			meant, key = list+e.rest[len(first):], afterDots(e.rest, 2)
		}
		for _, r := range []*role{groupRole, channelRole, sinkRole, sourceRole} {
			if byRole[r].listed[first] {
				meant, key = r.list+"."+e.rest, afterDots(e.rest, 1)
			}
		}
		hint := ""
		if meant != "" {
			hint = didYouMean(shorten(s.prefix + "." + meant))
		}
		l.ignore(e.setting, key, unknownKey, hint)
	}
}

// noteHarmlessKeys lists them in one note, so that they do not bury the real warnings.
func (l *loader) noteHarmlessKeys() {
	if names := slices.Compact(slices.Sorted(slices.Values(l.harmless))); len(names) > 0 {
		l.add(&setting{key: l.opts.Agent}, Note, "these keys have no effect here, and are harmless: "+shorten(strings.Join(names, ", ")), "")
	}
}

// afterDots drops up to n parts from the start of key, and never the last.
func afterDots(key string, n int) string {
	parts := strings.SplitN(key, ".", n+1)
	return parts[len(parts)-1]
}

func didYouMean(name string) string {
	if name == "" {
		return ""
	}
	return "; did you mean " + name + "?"
}

// reportUnlisted explains settings that belong to no listed component. They may be keys
// from which the user omitted the component's name.
func (l *loader) reportUnlisted(list componentList, all, part *section) {
	reason := "ignored, because " + shorten(part.name) + " is not listed in " + shorten(all.prefix)
	key := part.name + "." + part.entries[0].rest
	hasType := slices.ContainsFunc(part.entries, func(e entry) bool { return e.rest == "type" })
	switch nested := part.name == "selector" || part.name == interceptorRole.list; {
	case nested && all.name != sourceRole.list:
		l.warn(part.anchor, "%s%s", reason, didYouMean(shorten(l.opts.Agent+".sources.<name>."+key)))
	case nested, part.name == "processor":
		l.warn(part.anchor, "%s%s", reason, didYouMean(list.example(all, key)))
	case !hasType && len(l.ownersOf(key)) > 0:
		for _, e := range part.entries {
			key := part.name + "." + e.rest
			l.ignore(e.setting, key, reason, didYouMean(list.example(all, key)))
		}
	default:
		l.warn(part.anchor, "%s", reason)
		for _, e := range part.entries {
			// A component that is deliberately unlisted has a type, so this name is probably misspelled.
			if !hasType && looksLikeSecurity(e.rest, e.setting) {
				l.fail(e.setting, "%v, because %s is not listed", config.ErrIgnoredSecurity, shorten(part.name))
			}
		}
	}
}

// explainKey adds what the loader knows to a warning of an unknown key: a similar
// key that the loader reads, or the types that have this key.
func (l *loader) explainKey(r *role, w config.Warning) string {
	if meant := nearestLoaderKey(r, w.Key); meant != "" && w.Nearest == "" {
		return unknownKey + didYouMean(meant)
	}
	return unknownKey + l.ownersHint(r, w.Key) + didYouMean(w.Nearest)
}

// ownersHint names some of the types that have key, preferring those of the role r.
func (l *loader) ownersHint(r *role, key string) string {
	owners := l.ownersOf(key)
	if peers := slices.DeleteFunc(slices.Clone(owners), func(o owner) bool { return o.role != r }); len(peers) > 0 {
		owners = peers
	}
	var names []string
	for _, o := range owners[:min(len(owners), 3)] {
		names = append(names, "the "+o.typeName+" "+o.role.noun)
	}
	if names == nil {
		return ""
	}
	return "; it is a key of " + strings.Join(names, " and ")
}

func nearestLoaderKey(r *role, key string) string {
	if first, rest, ok := strings.Cut(key, "."); ok {
		for _, loaderKey := range r.loaderKeys {
			inner, _, _ := strings.Cut(loaderKey, ".")
			if inner == loaderKey && inner != interceptorRole.list {
				continue
			}
			if config.Suggest(first, inner) != "" {
				return shorten(inner + "." + rest)
			}
			if strings.HasPrefix(rest, inner+".") {
				return shorten(rest)
			}
		}
		return ""
	}
	return config.Suggest(key, r.loaderKeys...)
}

// An owner is a type that has some key.
type owner struct {
	role     *role
	typeName string
}

func (l *loader) ownersOf(key string) []owner {
	if l.owners == nil {
		l.owners = map[string][]owner{}
		registry := l.opts.Registry
		indexKeys(l.owners, sourceRole, registry.Sources)
		indexKeys(l.owners, channelRole, registry.Channels)
		indexKeys(l.owners, sinkRole, registry.Sinks)
		indexKeys(l.owners, selectorRole, registry.ChannelSelectors)
		indexKeys(l.owners, processorRole, registry.SinkProcessors)
		indexKeys(l.owners, interceptorRole, registry.Interceptors)
	}
	key = strings.ToLower(key)
	if owners := l.owners[key]; owners != nil {
		return owners
	}
	family, _, _ := strings.Cut(key, ".")
	return l.owners[family+".<name>"]
}

func indexKeys[T component.Component](index map[string][]owner, r *role, types component.Types[T]) {
	for _, t := range types {
		for _, key := range t.New().Keys() {
			name := strings.ToLower(key.Spec().Name)
			index[name] = append(index[name], owner{r, t.Name})
		}
	}
}
