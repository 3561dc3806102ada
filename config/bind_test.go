package config_test

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/config"
)

type selector string

type settings struct {
	host, command, password string
	port, batch             int
	small                   int32
	size                    int64
	backoff                 bool
	timeout, reset          time.Duration
	topics                  []string
	selector                selector
	pattern                 *regexp.Regexp
	hosts                   props
}

func (s *settings) keys() []config.Key {
	return []config.Key{
		config.String(&s.host, "hostname", "The host.").Word(),
		config.String(&s.command, "command", ""),
		config.Secret(&s.password, "password", ""),
		config.Port(&s.port, "port", ""),
		config.Int(&s.batch, "batch-size", "Events in a call.").Alias("batchSize", "batch").Default(100).Min(1),
		config.Int(&s.small, "small", "").Max(9),
		config.Size(&s.size, "max-size", "").Default(15 << 20),
		config.Bool(&s.backoff, "backoff", "").Default(true),
		config.Duration(&s.timeout, "timeout", "").Default(20 * time.Second),
		config.Duration(&s.reset, "reset", "").Unit(time.Second),
		config.List(&s.topics, "kafka.topics", ""),
		config.Enum(&s.selector, "selector", "",
			config.Choice[selector]("round_robin", "org.example.RoundRobin"), config.Choice[selector]("random")),
		config.Func(&s.pattern, "pattern", "", "a regular expression", regexp.Compile),
		config.Prefix(&s.hosts, "hosts.", ""),
		config.String(new(string), "hosts.file", ""),
	}
}

func TestBindReadsWhatUsersWrite(t *testing.T) {
	for name, tc := range map[string]struct {
		props    props
		want     func(*settings)
		warnings []string
	}{
		"empty is unset": {props: props{"batch-size": " ", "timeout": "# none", "hosts.a": ""}, want: func(*settings) {}},
		"space and case": {
			props: props{"\tPORT\t": " 4545\t", "Backoff": "FALSE", "selector": "Random"},
			want:  func(s *settings) { s.port, s.backoff, s.selector = 4545, false, "random" },
		},
		"synonym": {
			props: props{"selector": "org.example.roundrobin"},
			want:  func(s *settings) { s.selector = "round_robin" },
		},
		"bare numbers": {
			props: props{"timeout": "500", "reset": "90", "max-size": "1000", "batch-size": "010"},
			want:  func(s *settings) { s.timeout, s.reset, s.size, s.batch = time.Second/2, 90*time.Second, 1000, 10 },
		},
		"numbers with units": {
			props: props{"timeout": "1m30s", "reset": "500MS", "max-size": "2 mib"},
			want:  func(s *settings) { s.timeout, s.reset, s.size = 90*time.Second, time.Second/2, 2<<20 },
		},
		"comments after words": {
			props: props{"port": "1 # a", "hostname": "a#b\t#c", "kafka.topics": "red, blue green #spare", "backoff": "false #"},
			want: func(s *settings) {
				s.port, s.host, s.topics, s.backoff = 1, "a#b", []string{"red", "blue", "green"}, false
			},
		},
		"comments in free text": {
			props:    props{"command": "tail # x", "password": "#abc"},
			want:     func(s *settings) { s.command, s.password = "tail # x", "#abc" },
			warnings: []string{"command: the # and what follows it are part of the value; put a comment on a line of its own"},
		},
		"quotes": {
			props:    props{"password": `"hunter2"`, "command": `'a' b`},
			want:     func(s *settings) { s.password, s.command = `"hunter2"`, `'a' b` },
			warnings: []string{"password: the quotes are part of the value"},
		},
		"exact spelling wins": {
			props:    props{"port": "1", "PORT": "2", "Port": "1"},
			want:     func(s *settings) { s.port = 1 },
			warnings: []string{"PORT: ignored, because port is also set"},
		},
		"other spellings agree": {props: props{"port": "", "PORT": "2", "Port": "2 # b"}, want: func(s *settings) { s.port = 2 }},
		"old spelling": {
			props:    props{"batchsize": "7"},
			want:     func(s *settings) { s.batch = 7 },
			warnings: []string{"batchsize: old spelling of batch-size"},
		},
		"new spelling wins": {
			props:    props{"batchSize": "7", "Batch-Size": "8"},
			want:     func(s *settings) { s.batch = 8 },
			warnings: []string{"batchSize: ignored, because Batch-Size is also set"},
		},
		"family": {
			props: props{"HOSTS.Red": " a:1 ", "hosts.red": "b:2 # c", "hosts.file": "x"},
			want:  func(s *settings) { s.hosts = props{"Red": "a:1", "red": "b:2 # c"} },
		},
		"unknown keys": {
			props: props{"prot": "1", "topics": "a", "x.timeout": "1", "host.a": "b", "zebra\n": "1"},
			want:  func(*settings) {},
			warnings: []string{
				"host.a: unknown key, ignored; did you mean hosts.<name>?",
				"prot: unknown key, ignored; did you mean port?",
				"topics: unknown key, ignored; did you mean kafka.topics?",
				"x.timeout: unknown key, ignored; did you mean timeout?",
				`"zebra\n": unknown key, ignored`,
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := settings{batch: 100, size: 15 << 20, backoff: true, timeout: 20 * time.Second, hosts: props{}}
			tc.want(&want)
			var got settings
			warnings, err := config.Bind(tc.props, got.keys())
			require.NoError(t, err)
			require.Equal(t, want, got)
			require.Equal(t, tc.warnings, texts(warnings))
		})
	}
}

func TestBindSaysWhatWouldBeValid(t *testing.T) {
	for _, tc := range []struct{ key, value, want string }{
		{"port", "0", "want a port from 1 to 65535"},
		{"port", "65536", "want a port from 1 to 65535"},
		{"port", "80#web", "want a port"},
		{"batch-size", "1,000", "want a whole number of at least 1"},
		{"batch-size", "99999999999999999999", "too large"},
		{"small", "10", "want a whole number of at most 9"},
		{"small", "4294967297", "too large"},
		{"max-size", "5MB", "KiB, MiB or GiB"},
		{"max-size", "99999999999GiB", "too large"},
		{"backoff", "yes", "want true or false"},
		{"timeout", "-1", "of at least 0s"},
		{"timeout", "1.5", "a number of milliseconds"},
		{"timeout", "9223372036855", "too large"},
		{"timeout", "9999999999h", "want a duration"},
		{"reset", "soon", "a number of seconds"},
		{"reset", "18446744074", "too large"},
		{"kafka.topics", ",", "want items"},
		{"selector", "first", "want round_robin or random"},
		{"pattern", "(", "missing closing ): `(`; want a regular expression"},
	} {
		_, err := config.Bind(props{tc.key: tc.value}, new(settings).keys())
		var fault *config.ConfigError
		require.ErrorAs(t, err, &fault, tc)
		require.Equal(t, tc.key, fault.Key)
		require.Equal(t, tc.value, fault.Value)
		require.ErrorContains(t, err, tc.want)
	}
}

func TestBindReportsEveryFaultInOrder(t *testing.T) {
	keys := append(new(settings).keys(), config.Int(new(int), "count", "").Required())
	_, err := config.Bind(props{
		"backoff": "a\nb", "port": "x", "PASSWORD": "hunter2", "Password": "hunter3", "Hosts.a": "1", "HOSTS.a": "2",
	}, keys)
	require.EqualError(t, err, `config: password: "PASSWORD" and "Password" give different values; want one spelling
config: port = "x": want a port from 1 to 65535
config: backoff = "a\nb": want true or false
config: hosts.a: "HOSTS.a" and "Hosts.a" give different values; want one spelling
config: count: not set; want a whole number`)
	require.ErrorIs(t, err, config.ErrNotSet)
}

func TestConfigErrorWrapsTheParsersError(t *testing.T) {
	_, err := config.Bind(props{"pattern": "("}, new(settings).keys())
	require.ErrorAs(t, err, new(*syntax.Error))
}

func TestConfigErrorShortensALongValue(t *testing.T) {
	_, err := config.Bind(props{"port": strings.Repeat("é", 1<<20)}, new(settings).keys())
	require.Less(t, len(err.Error()), 400)
}

func TestSpecDescribesAKey(t *testing.T) {
	specs := make(map[string]config.Spec)
	for _, key := range new(settings).keys() {
		specs[key.Spec().Name] = key.Spec()
	}
	require.Equal(t, config.Spec{
		Name: "batch-size", Aliases: []string{"batchSize", "batch"}, Type: "integer",
		Valid: "a whole number of at least 1", Default: "100", Help: "Events in a call.",
	}, specs["batch-size"])
	require.Equal(t, "20s", specs["timeout"].Default)
	require.Equal(t, "15MiB", specs["max-size"].Default)
	require.Empty(t, config.Secret(new(string), "password", "").Default("hunter2").Spec().Default)
}

func TestLookupMatchesAsBindDoes(t *testing.T) {
	p := props{"SSL": "false", "ssl": " true ", "Hosts\t": "a", "port": " "}
	for key, want := range map[string]string{"ssl": "true", "hosts": "a", "port": "", "other": ""} {
		got, ok := p.Lookup(key)
		require.Equal(t, want, got)
		require.Equal(t, want != "", ok)
	}
}
