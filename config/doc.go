// Package config reads Java .properties files and binds them to typed keys.
//
// A component declares each of its keys once, with the variable that receives
// it, and hands the list to [Bind]:
//
//	warnings, err := config.Bind(props, []config.Key{
//		config.String(&c.host, "hostname", "Host of the next agent.").Word().Required(),
//		config.Int(&c.batchSize, "batch-size", "Most events sent in a call.").Default(100).Min(1),
//	})
//
// The same list describes the keys for a reference page, through [Key.Spec].
// [Load] reads [Properties] from a file, and [Parse] also keeps line numbers.
package config
