package cli

import (
	"log/slog"
	"strings"

	"github.com/spf13/pflag"

	"example.com/millrace/config"
	"example.com/millrace/contrib/kerberos"
	"example.com/millrace/rpcclient"
)

// clientFlags say where and how to send.
type clientFlags struct {
	propertyFlags
	to        []string
	transport string
	balance   bool
}

func (f *clientFlags) declare(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.to, "to", nil, "the agents, as `HOST:PORT[,...]` or dns:///NAME:PORT; several mean failover")
	flags.StringVar(&f.transport, "transport", "", "the protocol, `avro|thrift` (default avro)")
	flags.BoolVar(&f.balance, "balance", false, "spread the calls over the agents, rather than fail over")
	f.propertyFlags.declare(flags, "client")
}

// newClient returns the client that the flags describe. Any error is a usage error.
func (f *clientFlags) newClient(log *slog.Logger, implied config.Properties) (rpcclient.RpcClient, error) {
	props, err := f.load(log, implied)
	if err != nil {
		return nil, err
	}
	if err := f.route(props); err != nil {
		return nil, err
	}
	newClient := rpcclient.New
	if _, set := props.values.Lookup(rpcclient.KeyKerberos); set {
		newClient = kerberos.NewClient
	}
	client, err := newClient(props.values, rpcclient.WithLogger(props.logger(log)))
	if err != nil {
		return nil, props.explain(err)
	}
	return client, nil
}

// route applies --to, --transport and --balance, which win over the keys.
func (f *clientFlags) route(props *properties) error {
	hosts := strings.Fields(strings.Join(f.to, " "))
	for _, host := range hosts {
		if _, named := props.values.Lookup(rpcclient.KeyHostsPrefix + host); !named && !strings.Contains(host, ":") {
			return usagef("--to %q has no port: want HOST:PORT", host)
		}
	}
	if len(hosts) > 0 {
		props.set(rpcclient.KeyHosts, strings.Join(hosts, " "))
	} else if _, ok := props.values.Lookup(rpcclient.KeyHosts); !ok {
		return usagef("no agent to send to: give --to HOST:PORT, or -P with a file that sets hosts")
	}
	if f.transport == "" && !f.balance && len(hosts) < 2 {
		return nil
	}

	// A client.type for one host also names its transport, which must outlive it.
	clientType, _ := props.values.Lookup(rpcclient.KeyClientType)
	transport, single := singleHostType(config.TrimComment(clientType))
	if f.transport != "" {
		transport = f.transport
	}
	if transport != "" {
		props.set(rpcclient.KeyTransport, transport)
	}
	switch {
	case f.balance:
		props.set(rpcclient.KeyClientType, "loadbalance")
	case single && len(hosts) > 1:
		props.set(rpcclient.KeyClientType, "failover")
	case single:
		props.set(rpcclient.KeyClientType, "default")
	}
	return nil
}

// singleHostType reports whether a client.type sends to one host, and the
// transport that it names, if any.
func singleHostType(clientType string) (transport string, ok bool) {
	switch strings.ToLower(clientType[strings.LastIndexByte(clientType, '.')+1:]) {
	case "", "default":
		return "", true
	case "avro", "nettyavrorpcclient":
		return "avro", true
	case "thrift", "thriftrpcclient":
		return "thrift", true
	default:
		return "", false
	}
}
