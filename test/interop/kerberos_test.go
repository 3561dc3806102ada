//go:build interop

package interop_test

import (
	"log/slog"
	"maps"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/kdc"
	"example.com/millrace/contrib/kerberos"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
)

const briefTicket = 4 * time.Second

var kerberosLinks = []string{"thrift", "thrift-binary-tls"}

// A kerberosRig is a KDC, Java's agent and ours. Both have a source with Kerberos for each
// link. Java's also has flows named "to-" and a flow of ours, whose sinks send there.
type kerberosRig struct {
	kdc      *kdc.KDC
	stores   flume.Keystores
	millrace agentproc.Binary
	// Flume allows one principal in a JVM. The tickets of brief, and those for it, soon expire.
	flume, shop, hive, brief kdc.Principal

	java     *flume.Agent
	javaConf *flume.Conf
	ours     kafkaAgent
	ends     map[string]outlet // of our flows
}

func TestKerberosOnThrift(t *testing.T) {
	r := startKerberosRig(t)
	t.Run("OurClientToJavaSource", r.ourClientToJava)
	t.Run("OurSinkToJavaSource", r.ourSinkToJava)
	t.Run("SendAndCheckAuthenticate", r.commandsAuthenticate)
	t.Run("JavaSinkToOurSource", r.javaSinkToOurs)
	t.Run("JavaSourceRefusesAWrongPrincipal", r.javaRefusesWrongPrincipal)
	t.Run("OurSourceRefusesAWrongPrincipal", r.weRefuseWrongPrincipal)
	t.Run("TicketsExpireInMidRun", r.ticketsExpire)
}

func startKerberosRig(t *testing.T) *kerberosRig {
	t.Helper()
	release, err := flume.InstallWithStores(t.Context()) // Flume's Kerberos needs Hadoop's jars
	require.NoError(t, err)
	r := &kerberosRig{millrace: buildMillrace(t), ends: map[string]outlet{}}
	r.stores, err = flume.NewKeystores(t.TempDir())
	require.NoError(t, err)
	r.kdc, err = kdc.Start(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(r.kdc.Close)
	for name, p := range map[string]*kdc.Principal{"flume/localhost": &r.flume, "shop": &r.shop, "hive/localhost": &r.hive, "brief/localhost": &r.brief} {
		*p, err = r.kdc.Add(t.Context(), name)
		require.NoError(t, err)
	}
	require.NoError(t, r.kdc.LimitTicketLife(t.Context(), r.brief, briefTicket))

	ourFlows := map[string]flume.Flow{}
	receive := func(flow, link string, as kdc.Principal) {
		r.ends[flow] = newOutlet(t)
		ourFlows[flow] = flume.Flow{Source: r.sourceKeys(link, as), Sink: r.ends[flow].sink()}
	}
	for _, link := range kerberosLinks {
		receive(link, link, r.flume)
	}
	receive("wrong", "thrift", r.flume)
	receive("brief", "thrift", r.brief)
	r.ours = r.startOurs(t, ourFlows)

	javaFlows := map[string]flume.Flow{
		"to-wrong": r.relay("thrift", r.ours.conf.Addr("wrong"), r.flume, r.hive),
		"to-brief": r.relay("thrift", r.ours.conf.Addr("brief"), r.flume, r.brief),
	}
	javaFlows["to-brief"].Sink["reset-connection-interval"] = "1"
	for _, link := range kerberosLinks {
		javaFlows[link] = flume.Flow{Source: r.sourceKeys(link, r.flume)}
		javaFlows["to-"+link] = r.relay(link, r.ours.conf.Addr(link), r.flume, r.flume)
	}
	r.javaConf, err = flume.WriteConf(t.TempDir(), javaFlows)
	require.NoError(t, err)
	r.java, err = release.Launch(r.javaConf.Path, r.kdc.Option())
	require.NoError(t, err)
	closeAndShowLog(t, r.java)
	for flow := range javaFlows {
		require.NoError(t, flume.AwaitListening(t.Context(), r.javaConf.Addr(flow)))
	}
	return r
}

func (r *kerberosRig) startOurs(t *testing.T, flows map[string]flume.Flow) kafkaAgent {
	t.Helper()
	return runFlows(t, func(conf string, defines []string) (anyAgent, error) { return r.millrace.Launch(conf, defines...) }, flows, r.kdc.Option())
}

func (r *kerberosRig) sourceKeys(link string, as kdc.Principal) keys {
	source := links[link].SourceKeys(r.stores)
	maps.Copy(source, keys{"kerberos": "true", "agent-principal": as.Name, "agent-keytab": as.Keytab})
	return source
}

func (r *kerberosRig) senderKeys(link string, as, server kdc.Principal) keys {
	sender := links[link].Options(r.stores)
	maps.Copy(sender, keys{"kerberos": "true", "client-principal": as.Name, "client-keytab": as.Keytab, "server-principal": server.Name})
	return sender
}

// relay returns a flow, for either agent, that passes a plain client's events to addr.
func (r *kerberosRig) relay(link, addr string, as, server kdc.Principal) flume.Flow {
	sink := r.senderKeys(link, as, server)
	host, port, _ := net.SplitHostPort(addr) // it comes from a listener
	maps.Copy(sink, keys{"type": "thrift", "hostname": host, "port": port, "batch-size": "1"})
	return flume.Flow{Source: fromClient(), Sink: sink}
}

// client returns our client of a source of Java's.
func (r *kerberosRig) client(t *testing.T, link string, as, server kdc.Principal, more keys) rpcclient.RpcClient {
	t.Helper()
	t.Setenv("KRB5_CONFIG", r.kdc.Conf)
	props := r.senderKeys(link, as, server)
	props["hosts"] = r.javaConf.Addr(link)
	maps.Copy(props, more)
	client, err := kerberos.NewClient(props, rpcclient.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}

func (r *kerberosRig) sendThroughJava(t *testing.T, flow string, events []event.Event) {
	t.Helper()
	kafkaAgent{r.java, r.javaConf}.send(t, "to-"+flow, events)
}

func (r *kerberosRig) requireInJava(t *testing.T, flow string, want []event.Event) {
	t.Helper()
	var got []event.Event
	eventually(t, "events in Java's channel", func() (bool, error) {
		more, err := r.java.Drain(t.Context(), flow)
		got = append(got, more...)
		return len(got) >= len(want), err
	})
	requireEvents(t, want, got)
}

func (r *kerberosRig) ourClientToJava(t *testing.T) {
	for _, link := range kerberosLinks {
		r.requireInJava(t, link, sendAwkwardEvents(t, r.client(t, link, r.shop, r.flume, nil)))
	}
}

func (r *kerberosRig) ourSinkToJava(t *testing.T) {
	flows := map[string]flume.Flow{}
	for _, link := range kerberosLinks {
		flows[link] = r.relay(link, r.javaConf.Addr(link), r.shop, r.flume)
	}
	sender, events := r.startOurs(t, flows), numbered(20)
	for _, link := range kerberosLinks {
		sender.send(t, link, events)
		r.requireInJava(t, link, events)
	}
}

func (r *kerberosRig) commandsAuthenticate(t *testing.T) {
	t.Setenv("KRB5_CONFIG", r.kdc.Conf)
	run := func(args ...string) (string, error) {
		command := exec.CommandContext(t.Context(), string(r.millrace), args...)
		command.Stdin = strings.NewReader("hello\n")
		out, err := command.CombinedOutput()
		return string(out), err
	}
	addr := r.javaConf.Addr("thrift")
	send := []string{"send", "--to", addr}
	for key, value := range r.senderKeys("thrift", r.shop, r.flume) {
		send = append(send, "--set", key+"="+value)
	}
	out, err := run(send...)
	require.NoError(t, err, out)
	r.requireInJava(t, "thrift", []event.Event{event.NewText("hello", nil)})

	for _, server := range []kdc.Principal{r.flume, r.hive} {
		conf, err := flume.WriteConf(t.TempDir(), map[string]flume.Flow{"out": r.relay("thrift", addr, r.shop, server)})
		require.NoError(t, err)
		out, err := run("check", "--connect", "-f", conf.Path, "--state-dir", t.TempDir())
		require.Equal(t, server == r.flume, err == nil, out)
	}
}

func (r *kerberosRig) javaSinkToOurs(t *testing.T) {
	for _, link := range kerberosLinks {
		events := numbered(20)
		r.sendThroughJava(t, link, events)
		requireEvents(t, events, r.ends[link].await(t, len(events)))
	}
}

func (r *kerberosRig) javaRefusesWrongPrincipal(t *testing.T) {
	err := r.client(t, "thrift", r.shop, r.hive, nil).AppendBatch(t.Context(), numbered(1))
	require.ErrorContains(t, err, r.hive.Name+": the peer refused")
	err = r.client(t, "thrift", r.shop, r.flume, keys{"kerberos": "false", "transport": "thrift"}).AppendBatch(t.Context(), numbered(1))
	require.ErrorContains(t, err, "kerberos = false")
	r.requireInJava(t, "thrift", nil)
}

func (r *kerberosRig) weRefuseWrongPrincipal(t *testing.T) {
	const reason = "but the server is flume/localhost"
	r.sendThroughJava(t, "wrong", numbered(1))
	kafkaAgent{r.java, r.javaConf}.awaitLog(t, reason)
	require.Empty(t, r.ends["wrong"].Events())
}

// ticketsExpire sends in both directions until the senders that reconnect have outlived a
// ticket. Ours replaces each a little early, so it must reach its third. Another keeps one connection.
func (r *kerberosRig) ticketsExpire(t *testing.T) {
	reconnecting := r.client(t, "thrift", r.brief, r.flume, keys{"reset-connection-interval": "200ms"})
	steady := r.client(t, "thrift-binary-tls", r.brief, r.flume, nil)
	tickets := func(client, service kdc.Principal) int {
		return strings.Count(r.kdc.Log(), client.Name+" for "+service.Name)
	}
	ours, javas := tickets(r.brief, r.flume)+1, tickets(r.flume, r.brief) // one is the steady client's

	events := numbered(2000)
	sent := 0
	eventually(t, "new tickets", func() (bool, error) {
		next := events[sent : sent+1]
		sent++
		require.NoError(t, reconnecting.AppendBatch(t.Context(), next))
		require.NoError(t, steady.AppendBatch(t.Context(), next))
		r.sendThroughJava(t, "brief", next)
		return tickets(r.brief, r.flume) >= ours+3 && tickets(r.flume, r.brief) >= javas+2, nil
	})
	for _, link := range kerberosLinks {
		r.requireInJava(t, link, events[:sent])
	}
	requireEvents(t, events[:sent], r.ends["brief"].await(t, sent))
}
