package source

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/charset"
	"example.com/millrace/config"
)

var syslogMultiportType = component.Type[component.Source]{
	Name:    "multiport_syslogtcp",
	Aliases: []string{"org.apache.flume.source.MultiportSyslogTCPSource"},
	Help: "Like `syslogtcp`, on several ports. As in Flume, it parses messages differently from `syslogtcp`: two headers are spelled `Priority` and `Version`, " +
		"an RFC 3164 time is in UTC, a time of `-` means now, and a message in an unknown format or invalid in its charset is " +
		"`Invalid`. Bodies stay in their port's charset. If any port cannot be opened, the source retries them all. `max-connections` " +
		"is the total for all ports.",
	InFlume: component.FlumeBatchSize(100, "batchSize"),
	New:     func() component.Source { return new(syslogMultiport) },
}

const (
	keySyslogCharset     = "charset.default"
	keySyslogPortCharset = "charset.port."
)

type syslogMultiport struct {
	syslogServer
	charsetNames config.Properties
}

func (s *syslogMultiport) Keys() []config.Key {
	return slices.Concat([]config.Key{
		s.optionalBindKey("host", "bind"),
		config.Func(&s.ports, "ports", "Ports to listen on. For 0 the system chooses one, which is logged.",
			"ports from 0 to 65535, separated by spaces", syslogPorts).Word().Required(),
		config.String(&s.portHeader, "portHeader", "Name of a header for the port that received the message.").Word(),
		config.Int(&s.batchSize, "batchSize", "Maximum number of events in a batch. The source never waits for a full batch.").Default(defaultBatchSize).Min(1),
		charset.Key(&s.parser.Charset, keySyslogCharset, "Character set of the messages, which must be a superset of ASCII."),
		config.Prefix(&s.charsetNames, keySyslogPortCharset, "Character set of one port, as in charset.port.514 = GBK."),
		config.Unused("numProcessors", "connections are served on all cores"),
		config.Unused("readBufferBytes", "a busy connection gets a larger buffer automatically", "readBufferSize"),
	}, s.eventKeys(syslogEventSize), s.keys())
}

func syslogPorts(list string) (ports []int, err error) {
	for text := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil {
			return nil, fmt.Errorf("%q is not a port", text)
		}
		if port == 0 || !slices.Contains(ports, int(port)) {
			ports = append(ports, int(port))
		}
	}
	if len(ports) == 0 {
		return nil, config.ErrNotSet
	}
	return ports, nil
}

func (s *syslogMultiport) Configure(setup *component.Setup) error {
	s.parser.Multiport = true
	s.port = s.ports[len(s.ports)-1] // the one that PortGauge reports
	errs := []error{s.configureServer(setup), syslogCheckCharset(keySyslogCharset, s.parser.Charset)}

	s.charsets = map[int]encoding.Encoding{}
	for _, suffix := range slices.Sorted(maps.Keys(s.charsetNames)) {
		key := keySyslogPortCharset + suffix
		var found encoding.Encoding
		_, err := config.Bind(config.Properties{key: s.charsetNames[suffix]}, []config.Key{charset.Key(&found, key, "")})
		errs = append(errs, err, syslogCheckCharset(key, found))
		if port, err := strconv.Atoi(suffix); err != nil || !slices.Contains(s.ports, port) {
			setup.Warn(key, "has no effect: that port is not in ports")
		} else if s.charsetNames[suffix] != "" {
			s.charsets[port] = found
		}
	}
	return errors.Join(errs...)
}

// syslogCheckCharset refuses a charset in which the framing could not be found.
func syslogCheckCharset(key string, set encoding.Encoding) error {
	if set == nil {
		return nil
	}
	const sample = "<13>Oct 11\n"
	if decoded, err := set.NewDecoder().String(sample); err != nil || decoded != sample {
		return &config.ConfigError{Key: key, Err: errors.New("syslog's delimiters must be readable as ASCII"), Want: "a superset of ASCII, such as UTF-8"}
	}
	return nil
}

func (s *syslogMultiport) BatchSize() int { return s.batchSize }
