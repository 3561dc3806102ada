// Package relay lets one component accept another component's keys, and pass
// their values on without parsing them.
package relay

import "example.com/millrace/config"

// A Relay collects the values of keys that are declared elsewhere. The zero
// Relay is ready to use.
type Relay struct {
	// Values are what [config.Bind] found, under each key's own name.
	Values config.Properties

	spellings map[string]string
}

// Key declares the key or the family that spec describes. Its default and the
// check of its value are left to the code that receives [Relay.Values].
func (r *Relay) Key(spec config.Spec) config.Key {
	if r.Values == nil {
		r.Values, r.spellings = config.Properties{}, map[string]string{}
	}
	return &key{relay: r, spec: spec}
}

// Spelling returns the key called name as the user wrote it, for messages.
func (r *Relay) Spelling(name string) string {
	if spelling, ok := r.spellings[name]; ok {
		return spelling
	}
	return name
}

type key struct {
	config.Key // nil: config.Bind calls SetUnparsed instead of its unexported method
	relay      *Relay
	spec       config.Spec
}

func (k *key) Spec() config.Spec { return k.spec }

func (k *key) SetUnparsed(name, spelling, value string) {
	k.relay.Values[name], k.relay.spellings[name] = value, spelling
}
