// Package interceptor has the built-in interceptors, which change or drop
// events on their way from a source to its channels.
package interceptor

import "example.com/millrace/agent/component"

// Types returns the built-in interceptors.
func Types() component.Types[component.Interceptor] {
	return component.Types[component.Interceptor]{
		timestampType(),
		hostType(),
		staticType(),
		removeHeaderType(),
		uuidType(),
		searchReplaceType(),
		regexFilterType(),
		regexExtractorType(),
		jsonHeaderType(),
	}
}

const flumePackage = "org.apache.flume.interceptor."

func builderOf(class string) []string { return []string{flumePackage + class + "$Builder"} }
