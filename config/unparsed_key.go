package config

import "strings"

// An unparsedKey takes its value as text, with no default and no check. The agent's
// RPC sinks have the only one, which is not part of the API.
type unparsedKey interface {
	Key
	SetUnparsed(name, spelling, value string)
}

func (b *binder) bindUnparsed(key unparsedKey) {
	spec := key.Spec()
	if prefix, isFamily := strings.CutSuffix(spec.Name, placeholder); isFamily {
		var members Properties
		Prefix(&members, prefix, "").bind(b)
		for rest, value := range members {
			key.SetUnparsed(prefix+rest, prefix+rest, value)
		}
	} else if prop, ok := b.find(spec, false); ok {
		key.SetUnparsed(spec.Name, prop.key, prop.value)
	}
}
