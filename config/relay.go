package config

import "strings"

// A Relay collects the values of keys that are declared elsewhere, so that one
// component can take another's keys as its own and pass them on unread. The zero
// Relay is ready to use.
type Relay struct {
	// Values are what [Bind] found, under each key's own name.
	Values Properties

	spellings map[string]string
}

// Key declares the key or the family that spec describes. Its default and the
// check of its value are left to whoever receives [Relay.Values].
func (r *Relay) Key(spec Spec) Key { return &relayed{relay: r, spec: spec} }

// Spelling returns the key called name as the user wrote it, for messages.
func (r *Relay) Spelling(name string) string {
	if spelling, ok := r.spellings[name]; ok {
		return spelling
	}
	return name
}

type relayed struct {
	relay *Relay
	spec  Spec
}

func (k *relayed) Spec() Spec { return k.spec }

func (k *relayed) bind(b *binder) {
	r := k.relay
	if r.Values == nil {
		r.Values = Properties{}
	}
	if r.spellings == nil {
		r.spellings = map[string]string{}
	}
	if prefix, isFamily := strings.CutSuffix(k.spec.Name, placeholder); isFamily {
		var members Properties
		Prefix(&members, prefix, "").bind(b)
		for rest, value := range members {
			r.Values[prefix+rest] = value
		}
	} else if prop, ok := b.find(k.spec, false); ok {
		r.Values[k.spec.Name], r.spellings[k.spec.Name] = prop.value, prop.key
	}
}
