package sink

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/access"
	"example.com/millrace/agent/internal/background"
	"example.com/millrace/hostselector"
	"example.com/millrace/rpcclient"
)

// Probe sends an empty batch to every host, since an unreachable standby would
// otherwise go unnoticed until it is needed.
func (s *rpc) Probe(ctx context.Context) []component.Finding {
	client, err := s.newClient(func(string, string) {}) // Configure has reported the warnings
	if err != nil {
		return []component.Finding{{Target: "the next agent", Err: err}}
	}
	defer client.Close()
	return background.Gather(s.goroutines, client.(rpcclient.StatsReporter).Stats().Hosts, func(stats rpcclient.HostStats) []component.Finding {
		host := stats.Host
		target := "agent " + host.Address()
		if !host.AllAddresses {
			return []component.Finding{{Target: target, Err: s.probeHost(ctx, host, host.Host)}}
		}
		addresses, err := net.DefaultResolver.LookupHost(ctx, host.Host)
		if err != nil {
			return []component.Finding{{Target: target, Err: err}}
		}
		slices.Sort(addresses)
		return background.Gather(s.goroutines, addresses, func(address string) []component.Finding {
			return []component.Finding{{Target: target + " at " + address, Err: s.probeHost(ctx, host, address)}}
		})
	})
}

// probeHost uses a client that has the sink's settings and only this host, which
// it reaches at address.
func (s *rpc) probeHost(ctx context.Context, host hostselector.HostInfo, address string) error {
	props := maps.Clone(s.settings.values)
	props[rpcclient.KeyHosts] = host.Name
	client, err := rpcclient.New(props, append(slices.Clip(s.options), rpcclient.WithLogger(slog.New(slog.DiscardHandler)),
		rpcclient.WithDialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(address, strconv.Itoa(host.Port)))
		}))...)
	if err != nil {
		return err
	}
	defer client.Close()
	err = client.(rpcclient.Prober).Probe(ctx)
	if failed, ok := errors.AsType[*rpcclient.HostError](err); ok {
		return failed.Err
	}
	return err
}

func (s *fileRoll) Probe(context.Context) []component.Finding {
	return []component.Finding{{Target: "directory " + s.directory, Err: access.MakeDir(s.directory)}}
}
