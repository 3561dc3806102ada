package cli

import (
	"cmp"
	"fmt"
	"io"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/loader"
)

// listExposures prints what other hosts could use without authenticating. That is no
// warning, because it is usual on a trusted network.
func listExposures(out io.Writer, plans []*loader.Plan, monitoring *component.Listener) {
	var all []loader.Exposure
	for _, p := range plans {
		all = append(all, p.Exposures...)
	}
	if monitoring != nil && loader.IsExposed(*monitoring) {
		monitoring.Host = cmp.Or(monitoring.Host, "0.0.0.0")
		all = append(all, loader.Exposure{Key: "monitoring", Address: monitoring.Address(), Remedy: monitoring.Remedy})
	}
	if len(all) > 0 {
		fmt.Fprintln(out, "\nListening beyond loopback with no authentication:")
	}
	for _, e := range all {
		advice := "bind to 127.0.0.1 or use a firewall"
		if e.Remedy != "" {
			advice = e.Remedy + ", or bind to 127.0.0.1"
		}
		fmt.Fprintln(out, console.Escape(fmt.Sprintf("  %s on %s: %s", e.Key, e.Address, advice)))
	}
}
