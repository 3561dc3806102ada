package source

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/source/internal/ipfilter"
	"example.com/millrace/config"
	"example.com/millrace/internal/testcert"
)

const (
	syslogStatus = "flume.syslog.status"
	syslogGood   = "<13>1 2003-10-11T22:14:15Z h "
)

// These give the network of each type.
var (
	syslogAll     = map[string]string{"syslogtcp": "tcp", "multiport_syslogtcp": "tcp", "syslogudp": "udp"}
	syslogOverTCP = map[string]string{"syslogtcp": "tcp", "multiport_syslogtcp": "tcp"}
)

func (r *rig) syslogHeaders(n int, key string) (values []string) {
	r.tb.Helper()
	r.await(func() bool { return len(r.events()) >= n })
	for _, e := range r.events() {
		values = append(values, e.Headers.Map()[key])
	}
	return values
}

// These are what logger of util-linux 2.38.1 sends for "-t app -p local3.warning
// disk full", with --rfc3164 or --rfc5424, without and with --octet-count.
var syslogFromLogger = map[string][]string{
	"tcp": {
		"<156>Jan  2 11:14:08 vm app: disk full\n",
		"38 <156>Jan  2 11:14:08 vm app: disk full",
		`<156>1 2027-01-02T11:14:08.343741+00:00 vm app - - [timeQuality tzKnown="1" isSynced="0"] disk full` + "\n",
		`99 <156>1 2027-01-02T11:14:08.348408+00:00 vm app - - [timeQuality tzKnown="1" isSynced="0"] disk full`,
	},
	"udp": {
		"<156>Jan  2 11:14:08 vm app: disk full",
		"38 <156>Jan  2 11:14:08 vm app: disk full",
		`<156>1 2027-01-02T11:14:08.359564+00:00 vm app - - [timeQuality tzKnown="1" isSynced="0"] disk full`,
		`99 <156>1 2027-01-02T11:14:08.364404+00:00 vm app - - [timeQuality tzKnown="1" isSynced="0"] disk full`,
	},
}

func TestSyslogReadsWhatLoggerSends(t *testing.T) {
	for typeName, network := range syslogAll {
		t.Run(typeName, func(t *testing.T) {
			r := start(t, typeName, nil, nil)
			conn := r.dial(network)
			for _, text := range syslogFromLogger[network] {
				r.send(conn, text)
			}
			for key, want := range map[string]string{"Facility": "19", "Severity": "4", "host": "vm", syslogStatus: ""} {
				assert.Equal(t, slices.Repeat([]string{want}, 4), r.syslogHeaders(4, key))
			}
			const old, modern = "app: disk full", `app - - [timeQuality tzKnown="1" isSynced="0"] disk full`
			assert.Equal(t, []string{old, old, modern, modern}, r.bodies())

			zone := time.Local
			if typeName == "multiport_syslogtcp" {
				zone = time.UTC
			}
			times := r.syslogHeaders(4, "timestamp")
			milli, err := strconv.ParseInt(times[0], 10, 64)
			require.NoError(t, err)
			assert.Equal(t, "Jan  2 11:14:08", time.UnixMilli(milli).In(zone).Format(time.Stamp))
			assert.Equal(t, map[string]string{"tcp": "1798888448348", "udp": "1798888448364"}[network], times[3])
		})
	}
}

func TestSyslogFlagsBadInputAndStartsCleanAfterIt(t *testing.T) {
	for typeName, network := range syslogAll {
		t.Run(typeName, func(t *testing.T) {
			r := start(t, typeName, nil, nil)
			conn := r.dial(network)
			var bodies []string
			for _, bad := range []string{"<abc>x", "<>x", "<99999999999>x", "no priority", "<"} {
				r.send(conn, bad+"\n")
				r.send(conn, syslogGood+"good\n")
				bodies = append(bodies, bad, "good")
			}
			assert.Equal(t, slices.Repeat([]string{"Invalid", ""}, 5), r.syslogHeaders(10, syslogStatus))
			assert.Equal(t, slices.Repeat([]string{"", "1065910455000"}, 5), r.syslogHeaders(10, "timestamp"))
			assert.Equal(t, bodies, r.bodies())
			assert.EqualValues(t, 5, r.figure("InvalidMessageCount"))
		})
	}
}

func TestSyslogPassesOnAnEndlessLineInPieces(t *testing.T) {
	for typeName, network := range syslogOverTCP {
		t.Run(typeName, func(t *testing.T) {
			const pieces = 4000
			r := start(t, typeName, props{"keepFields": "all"}, nil)
			conn := r.dial(network)
			r.send(conn, syslogGood+strings.Repeat("x", pieces*syslogEventSize-len(syslogGood)))
			r.await(func() bool { return len(r.events()) == pieces-1 }) // so they were not held back
			r.send(conn, "\n"+syslogGood+"good\n")

			want := slices.Concat([]string{"Incomplete"}, slices.Repeat([]string{"Invalid"}, pieces-1), []string{""})
			assert.Equal(t, want, r.syslogHeaders(pieces+1, syslogStatus))
			for _, e := range r.events()[:pieces] {
				require.Len(t, e.Body, syslogEventSize)
			}
			assert.Equal(t, "h", r.events()[pieces].Headers.Map()["host"])
		})
	}
}

func TestSyslogWaitsForSpaceAndLosesNoLine(t *testing.T) {
	for typeName, network := range syslogOverTCP {
		t.Run(typeName, func(t *testing.T) {
			full, keys := newStall(), props{"eventSize": "1MiB"}
			if typeName == "multiport_syslogtcp" {
				keys["batchSize"] = "100"
			}
			r := start(t, typeName, keys, full.put)
			var stream strings.Builder
			var want []string
			for i := range 3000 {
				body := fmt.Sprint(i, strings.Repeat("x", i%50))
				if i%1000 == 7 {
					body += strings.Repeat("y", 3*largeBuffer)
				}
				if want = append(want, body); i%3 == 0 {
					fmt.Fprint(&stream, len(syslogGood+body), " ", syslogGood, body)
				} else {
					fmt.Fprint(&stream, syslogGood, body, "\r\n\n")
				}
			}
			conn, sent := r.dial(network), make(chan error)
			go func() {
				_, err := io.WriteString(conn, stream.String()+syslogGood+"no LF")
				sent <- errors.Join(err, conn.Close())
			}()
			<-full.entered
			close(full.release)
			require.NoError(t, <-sent)
			assert.Equal(t, make([]string, len(want)+1), r.syslogHeaders(len(want)+1, syslogStatus))
			assert.Equal(t, append(want, "no LF"), r.bodies())
			if typeName == "multiport_syslogtcp" {
				assert.Equal(t, 100, slices.Max(r.batchSizes()))
			}
		})
	}
}

func TestSyslogKeepsAMessageThatAStopCutsOff(t *testing.T) {
	r := start(t, "syslogtcp", nil, nil)
	r.send(r.dial("tcp"), syslogGood+"whole\n"+syslogGood+"ha")
	r.await(func() bool { return len(r.events()) == 1 })
	r.stop()
	assert.Equal(t, []string{"whole", "ha"}, r.bodies())
	assert.Equal(t, []string{"", "Incomplete"}, r.syslogHeaders(2, syslogStatus))
	assert.Equal(t, []component.Loss{{Reason: lossTruncated}}, r.losses())
}

func TestSyslogReadsWhatPythonsHandlerSends(t *testing.T) {
	for typeName, network := range syslogAll {
		t.Run(typeName, func(t *testing.T) {
			r := start(t, typeName, nil, nil)
			conn := r.dial(network)
			for _, text := range []string{"<12>one", "<12>two", "<12>three"} {
				r.send(conn, text+"\x00")
			}
			r.await(func() bool { return len(r.events()) == 3 })
			assert.Equal(t, []string{"<12>one", "<12>two", "<12>three"}, r.bodies())
		})
	}
}

func TestSyslogCountsWhatItCannotStore(t *testing.T) {
	for typeName, network := range syslogAll {
		t.Run(typeName, func(t *testing.T) {
			r := start(t, typeName, nil, failWith(context.Canceled))
			r.send(r.dial(network), syslogGood+"a\n")
			r.await(func() bool { return r.figure(dropCounter) == 1 })
		})
	}
}

func TestSyslogReadsADatagramWholeUnlessEventSizeIsSet(t *testing.T) {
	body := "first\n" + strings.Repeat("x", 8000)
	for size, want := range map[string][]string{"": {""}, "5000": {"Incomplete", "Invalid"}} {
		r := start(t, "syslogudp", props{"eventSize": size}, nil)
		r.send(r.dial("udp"), syslogGood+body)
		assert.Equal(t, want, r.syslogHeaders(len(want), syslogStatus))
		assert.Equal(t, body, strings.Join(r.bodies(), ""))
	}
}

// syslogResolver gives each address one name, which leads to addr.
type syslogResolver struct {
	addr    string
	lookups int
}

func (r *syslogResolver) LookupAddr(context.Context, string) ([]string, error) {
	r.lookups++
	return []string{"sender.example."}, nil
}

func (r *syslogResolver) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr(r.addr)}, nil
}

func TestSyslogNamesTheSenderWithOneLookup(t *testing.T) {
	for typeName, network := range syslogAll {
		t.Run(typeName, func(t *testing.T) {
			for leadsTo, want := range map[string]string{"127.0.0.1": "sender.example", "127.0.0.2": "127.0.0.1"} {
				r, err := build(t, typeName, props{"clientIPHeader": "ip", "clientHostnameHeader": "name"})
				require.NoError(t, err)
				resolver := &syslogResolver{addr: leadsTo}
				switch s := r.source.(type) {
				case *syslogTCP:
					s.clients.resolver = resolver
				case *syslogMultiport:
					s.clients.resolver = resolver
				case *syslogUDP:
					s.clients.resolver = resolver
				}
				r.run()
				for i := range 2 {
					r.send(r.dial(network), "bad\n")
					assert.Equal(t, want, r.syslogHeaders(i+1, "name")[i])
					assert.Equal(t, "127.0.0.1", r.syslogHeaders(i+1, "ip")[i])
				}
				assert.Equal(t, 1, resolver.lookups)
			}
		})
	}
	assert.Equal(t, "2001:db8:0:0:0:0:0:10", ipfilter.JavaText(netip.MustParseAddr("2001:db8::10")))
}

func TestSyslogTriesTheUsersFormatFirst(t *testing.T) {
	for _, typeName := range []string{"syslogtcp", "syslogudp"} {
		r := start(t, typeName, props{
			"format.regex":  `<(\d+)>(v\d)?\[(.+?)\] (\S+): (.*)`,
			"format.search": `(\d+)h`, "format.replace": "$1:",
			"format.dateFormat": "dd/MM/yyyy HH:mm Z", "keepFields": "hostname",
		}, nil)
		conn := r.dial(syslogAll[typeName])
		for _, text := range []string{"<13>[11/10/2003 22h14 +0000] fw: a\n", "<13>v2[never] fw: b\n", syslogGood + "c\n"} {
			r.send(conn, text)
		}
		assert.Equal(t, []string{"1065910440000", "", "1065910455000"}, r.syslogHeaders(3, "timestamp"))
		assert.Equal(t, []string{"", "v2", "1"}, r.syslogHeaders(3, "version"))
		assert.Equal(t, []string{"fw a", "fw b", "h c"}, r.bodies())
	}
}

func TestSyslogSpeaksTLS(t *testing.T) {
	ca, keystore, _ := stores(t)
	for typeName, network := range syslogOverTCP {
		t.Run(typeName, func(t *testing.T) {
			r := start(t, typeName, props{"ssl": "true", "keystore": keystore, "keystore-password": testcert.Password}, nil)
			r.send(r.dial(network), syslogGood+"in the clear\n")
			cfg := ca.ClientConfig()
			cfg.ServerName = "localhost"
			conn := tls.Client(r.dial(network), cfg)
			body := strings.Repeat("x", 2000)
			for i := range 2 {
				r.send(conn, syslogGood+body+"\n")
				r.await(func() bool { return len(r.events()) > i })
			}
			r.stop()
			assert.Equal(t, []string{body, body}, r.bodies())
		})
	}
}

func TestSyslogPortsHaveTheirOwnHeaderAndShareALimit(t *testing.T) {
	r := start(t, "multiport_syslogtcp", props{"ports": "0 0", "portHeader": "port", "max-connections": "2"}, nil)
	for i, l := range r.source.(*syslogMultiport).listeners {
		r.addr = l.Addr().String()
		r.send(r.dial("tcp"), syslogGood+"a\n")
		assert.Equal(t, r.addr, "127.0.0.1:"+r.syslogHeaders(i+1, "port")[i])
	}
	_, err := r.dial("tcp").Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	assert.EqualValues(t, 1, r.figure("ConnectionRefusedCount"))
}

func TestSyslogPortsHaveTheirOwnCharset(t *testing.T) {
	for own, want := range map[string][]string{"": {"", "hé"}, "UTF-8": {"Invalid", ""}, "KOI8-R": {"", "hИ"}} {
		r := start(t, "multiport_syslogtcp", props{"charset.default": "ISO-8859-1", "charset.port.0": own}, nil)
		r.send(r.dial("tcp"), "<13>- h\xe9 a\n")
		assert.Equal(t, want, append(r.syslogHeaders(1, syslogStatus), r.syslogHeaders(1, "host")...))
	}
}

func TestSyslogReleasesItsPortsIfOneIsTaken(t *testing.T) {
	taken := start(t, "syslogtcp", nil, nil)
	r, err := build(t, "multiport_syslogtcp", props{"ports": fmt.Sprint("0 ", taken.figure(PortGauge))})
	require.NoError(t, err)
	require.ErrorContains(t, r.source.Open(t.Context()), taken.addr)
	_, err = r.source.(*syslogMultiport).listeners[0].Accept()
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestSyslogSettingsAreChecked(t *testing.T) {
	const multi = "multiport_syslogtcp"
	for _, tc := range []struct {
		typeName, key, value string
		warns                bool
	}{
		{multi, "ports", "514 syslog", false},
		{multi, "ports", ",", false},
		{multi, "charset.default", "UTF-16", false},
		{multi, "charset.port.0", "klingon", false},
		{"syslogtcp", "keepFields", "host", false},
		{"syslogtcp", "eventSize", "9", false},
		{"syslogtcp", "format.regex", "(", false},
		{"syslogudp", "ssl", "true", false},
		{multi, "charset.port.514", "GBK", true},
		{multi, "numProcessors", "2", true},
		{multi, "readBufferBytes", "2048", true},
		{multi, "readBufferSize", "2048", true},
		{"syslogudp", "format.dateFormat", "yyyy", true},
	} {
		r, err := build(t, tc.typeName, props{tc.key: tc.value})
		if tc.warns {
			require.NoError(t, err)
			assert.Contains(t, r.warned(), tc.key)
			continue
		}
		fault, ok := errors.AsType[*config.ConfigError](err)
		require.True(t, ok, "%s: %v", tc.key, err)
		assert.Equal(t, tc.key, fault.Key)
	}
}
