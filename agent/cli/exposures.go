package cli

import (
	"cmp"
	"fmt"
	"io"

	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/monitor"
)

// listExposures prints what other hosts could use without authenticating. That is no
// warning, because it is usual on a trusted network.
func listExposures(out io.Writer, plans []*loader.Plan, defines map[string]string) {
	var all []loader.Exposure
	for _, p := range plans {
		all = append(all, p.Exposures...)
	}
	for _, l := range monitor.Listeners(defines) {
		if loader.IsExposed(l) {
			l.Host = cmp.Or(l.Host, "0.0.0.0")
			all = append(all, loader.Exposure{Key: "monitoring", Address: l.Address(), Remedy: l.Remedy})
		}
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
