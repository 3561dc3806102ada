package channel

import (
	"maps"
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

// unusedKeys are those of Flume's keys that have no effect here.
type unusedKeys map[string]*unusedKey

type unusedKey struct{ value, reason string }

func (u *unusedKeys) key(name, reason string) config.Key {
	if *u == nil {
		*u = unusedKeys{}
	}
	if (*u)[name] == nil {
		(*u)[name] = &unusedKey{reason: reason}
	}
	return config.String(&(*u)[name].value, name, "Has no effect: "+reason+".").Word()
}

func (u *unusedKeys) warn(setup *component.Setup) {
	for _, name := range slices.Sorted(maps.Keys(*u)) {
		if key := (*u)[name]; key.value != "" {
			setup.Warn(name, "has no effect: "+key.reason)
		}
	}
}
