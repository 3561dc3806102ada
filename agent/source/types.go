// Package source holds the built-in sources, which bring events into an agent.
// [Types] lists them for a [component.Registry].
package source

import "example.com/millrace/agent/component"

// Types returns the built-in sources.
func Types() component.Types[component.Source] {
	return component.Types[component.Source]{
		avroType,
		thriftType,
		netcatType,
		netcatUDPType,
		httpType,
		otlpType,
		syslogTCPType,
		syslogMultiportType,
		syslogUDPType,
		execType,
		spooldirType,
		taildirType,
		kubernetesType,
		seqType,
		stressType,
		embeddedType,
	}
}
