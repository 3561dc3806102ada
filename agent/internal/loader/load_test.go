package loader_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/agent/builtin"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/plan"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// base has 10 lines, so what a test adds starts at line 11.
const base = `a.sources = r
a.channels = c
a.sinks = k
a.sources.r.type = seq
a.sources.r.channels = c
a.sources.r.interceptors = p
a.sources.r.interceptors.p.type = probe
a.channels.c.type = memory
a.sinks.k.type = null
a.sinks.k.channel = c
`

// probe shows the value that a component gets.
type probe struct{ text, fault string }

const probeKey = "a.sources.r.interceptors.p."

func (p *probe) Keys() []config.Key {
	return []config.Key{config.String(&p.text, "text", ""), config.String(&p.fault, "fault", "")}
}

func (p *probe) Configure(*component.Setup) error {
	if p.fault == "panic" {
		panic("boom")
	}
	if p.fault != "" {
		return fmt.Errorf("cannot use %q or %s", p.fault, strings.ToUpper(p.fault))
	}
	return nil
}

func (*probe) Intercept(*event.Event) (keep bool, err error) { return true, nil }

func probed(p *loader.Plan) string { return p.Sources[0].Interceptors[0].Component.(*probe).text }

func options(files ...string) plan.Options {
	registry := builtin.Registry()
	registry.Interceptors.Add("probe", func() component.Interceptor { return new(probe) })
	registry.Sinks.Add("inspectingSink", func() component.Sink { return new(inspectingSink) })
	return plan.Options{
		Agent: "a", Files: files, Registry: registry, StateDir: "state",
		Defines: map[string]string{"d": "defined"}, Logger: slog.New(slog.DiscardHandler),
	}
}

// load loads texts as the files 1, 2, ... and returns the problems as lines.
func load(t *testing.T, texts ...string) (*loader.Plan, string) {
	t.Helper()
	t.Chdir(t.TempDir())
	var files, lines []string
	for i, text := range texts {
		files = append(files, fmt.Sprint(i+1))
		require.NoError(t, os.WriteFile(files[i], []byte(text), 0o600))
	}
	p, problems, err := loader.Load(t.Context(), options(files...))
	require.Equal(t, p == nil, err != nil)
	for _, problem := range problems {
		lines = append(lines, problem.String())
		if problem.Severity == loader.Error {
			require.ErrorContains(t, err, problem.String())
		}
	}
	return p, strings.Join(lines, "\n")
}

// with is base, with each of lines in place of the one that has its key.
func with(lines string) string {
	text := base
	for line := range strings.Lines(lines) {
		key, _, _ := strings.Cut(line, " =")
		if start := strings.Index("\n"+text, "\n"+key+" ="); start >= 0 {
			text = text[:start] + "#" + text[start:]
		}
	}
	return text + lines
}

func TestEachMistakeIsReportedAtItsLine(t *testing.T) {
	const sink2 = "a.sinks = k j\na.sinks.j.type = logger\na.sinks.j.channel = c\n"
	const group = sink2 + "a.sinkgroups = g\na.sinkgroups.g.processor.type = load_balance\n"
	for lines, want := range map[string]string{
		"a.channels.c.capacty = 5":                     "1:11: warning: a.channels.c.capacty: unknown key, ignored; did you mean capacity?",
		"a.channels.c.CAPACITY = 500":                  "1:11: warning: a.channels.c.CAPACITY: taken as capacity",
		"a.Channels.c.capacity = 500":                  "1:11: warning: a.Channels.c.capacity: taken as channels",
		"a.channels.c.capacity = many":                 `1:11: error: a.channels.c.capacity: "many": want`,
		"a.sources.r.bind = x":                         "it is a key of the avro source",
		"a.source.r.selector.type = x":                 "did you mean a.sources.r.selector.type?",
		"a.sources.r.channels.selector.type = x":       "did you mean selector.type?",
		"a.channels.selector.type = x":                 "did you mean a.sources.<name>.selector.type?",
		"a.sinks.batchSize = 1":                        "did you mean a.sinks.k.batchSize?",
		"a.k.batchSize = 1":                            "did you mean a.sinks.k.batchSize?",
		"a.sinks.k.channels = c":                       "did you mean channel?",
		"b.sinks.k.type = x":                           `there is no agent "b"; defined: a`,
		"k2":                                           "does not start with an agent's name",
		"a.channels.o.x = 1\na.channels.o.y = 1":       "1:11: warning: a.channels.o.x: ignored, because o is not listed",
		"a.sinks = k # j\na.sinks.j.type = x":          "j is after the #",
		"a.sinks = k j":                                "warning: a.sinks: the sink j has no settings",
		"a.sinks = k j.1":                              "cannot contain a dot",
		"a.channels = c d\na.channels.d.type = memory": "no source or sink uses the channel d",
		probeKey + `text = \d+`:                        "a lone backslash was dropped",
		probeKey + "text = x # y":                      "part of the value",
		probeKey + "text = ${lake}/raw":                "warning: " + probeKey + "text: ${lake} has no value",
		probeKey + "text = ${f['k']}":                  "${f['k']} has no value",
		probeKey + "text = ${x}\nx = ${y}\ny = ${x}":   "1:13: error: y: ${x}: the value of x depends on itself",
		probeKey + "text = 1\n" + probeKey + "text=2":  "line 12 replaces a different value from line 11",
		probeKey + "fault = panic":                     "panicked during configuration: boom",
		sink2:                                          "k and j share the events of the channel c",
		"a.sources.r.batchSize = 100001":               "1:11: warning: a.sources.r.batchSize: the batch size is above the capacity",
		"a.sources.r.channels = c d":                   "error: a.sources.r.channels: there is no channel d",
		"a.sinks.k.channel =":                          "error: a.sinks.k.channel: not set",
		"a.sinks.k.type = loger":                       "did you mean logger?",
		"a.sinks.k.type = hbase":                       "Flume's hbase sink is not supported",
		"a.sinks.k.type = x.MyThriftSink":              "Java class x.MyThriftSink; you can register a Go sink",
		probeKey + "type = org.apache.flume.interceptor.HostInterceptor":        "did you mean host?",
		group + "a.sinkgroups.g.sinks = k j x":                                  "error: a.sinkgroups.g.sinks: there is no sink x",
		"a.configfilters = h\na.configfilters.h.type = hadoop":                  "Flume's hadoop config filter is not supported",
		sink2 + "a.sinkgroups = g\na.sinkgroups.g.sinks = k j":                  "1:15: error: a.sinkgroups.g.processor.type",
		group + "a.sinkgroups.g.sinks = k j\nb.sinks = x\nb.sinks.x.type = \\d": "",
		"a.channels = c d\na.sources.r.channels = c d\na.channels.c.type = file\na.channels.d.type = file\n" +
			"a.channels.c.dataDirs = x\na.channels.d.dataDirs = y,x\n" + "a.sinks = k j\na.sinks.j.type = null\na.sinks.j.channel = d": "channel c and the channel d use the same path",
		"a.sinks = k #spare\na.sinks.k.type = NULL # none": "",
	} {
		t.Run(lines, func(t *testing.T) {
			p, problems := load(t, with(lines))
			assert.Contains(t, problems, want)
			assert.Equal(t, want == "", problems == "", problems)
			assert.NotContains(t, problems, "\n", "one mistake, one problem")
			assert.Equal(t, strings.Contains(problems, " error: "), p == nil)
		})
	}
}

func TestEveryErrorIsListedInLineOrder(t *testing.T) {
	_, problems := load(t, with("a.sinks.k.type = x.A\na.sources.r.type = x.B\n"+probeKey+"type = x.C\na.channels = c D\na.channels.d.type = memory"))
	assert.Regexp(t, `^1:11: .*x\.A.*\n1:12: .*x\.B.*\n1:13: .*x\.C.*\n1:14: error: .*case-sensitive`, problems)
}

func TestAFileThatCannotRunSaysWhy(t *testing.T) {
	for text, want := range map[string]string{
		"":                       "1: error: no agent is defined",
		"b.sinks=k\nc.sinks=k":   `there is no agent "a"; defined: b, c`,
		with("a.sources = typo"): "error: a.sources: typo has no settings",
		"a.sinks = k":            "the agent has no channel",
		"\nx = \xff":             "1:2: error: not UTF-8",
	} {
		_, problems := load(t, text)
		assert.Contains(t, problems, want)
	}
	_, _, err := loader.Load(t.Context(), options("absent", "https://me:pw@example.invalid/a"))
	assert.ErrorContains(t, err, "absent: error: cannot read the file")
	assert.ErrorContains(t, err, "a URL is not supported")
	assert.NotContains(t, err.Error(), "pw")
}

func TestAgentsAreListedAndLoadedInWrittenOrder(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("f", []byte("z.sinks = k\n"+base), 0o600))
	names := loader.Agents(options("f"))
	assert.Equal(t, []string{"z", "a"}, names)
	var loaded []bool
	for p := range loader.LoadEach(t.Context(), options("f")) {
		loaded = append(loaded, p != nil)
	}
	assert.Equal(t, []bool{false, true}, loaded)
}

func TestHowAFileIsSavedOrSplitDoesNotChangeThePlan(t *testing.T) {
	clean, _ := load(t, base)
	for _, texts := range [][]string{
		{"\ufeff" + strings.ReplaceAll(base, "\n", " \r\n\r\n  ")},
		{with("a.sinks.k.type = logger"), "a.sinks.k.type = null"},
	} {
		p, problems := load(t, texts...)
		require.Empty(t, problems)
		assert.Equal(t, clean.Sources[0].Fingerprint, p.Sources[0].Fingerprint)
		assert.Equal(t, clean.Groups[0].Sinks[0].Fingerprint, p.Groups[0].Sinks[0].Fingerprint)
	}
	changed, _ := load(t, base+probeKey+"text = x")
	assert.NotEqual(t, clean.Sources[0].Fingerprint, changed.Sources[0].Fingerprint)
	assert.Equal(t, clean.Channels[0].Fingerprint, changed.Channels[0].Fingerprint)
}

const envFilter = "a.configfilters = f\na.configfilters.f.type = ENV\n"

func TestSubstitution(t *testing.T) {
	t.Setenv("PLAN_X", "from ${env}")
	for written, want := range map[string]string{
		"${env:PLAN_X}/${sys:d}":       "from ${env}/defined",
		"${later}\nlater = ${v}!\nv=1": "1!",
		"${no:-${sys:d}}":              "defined",
		"${sys:d:-${no}}":              "defined",
		"${env:PLAN_${v}}\nv = X":      "from ${env}",
		"$${v} $ }":                    "${v} $ }",
		"${date:yyyy}":                 time.Now().Format("2006"),
		`${f['PLAN_X']}${f["PLAN_X"]}`: "from ${env}from ${env}",
		"${v}\nv = ${f[PLAN_X]}":       "from ${env}",
	} {
		p, problems := load(t, base+envFilter+probeKey+"text = "+written)
		require.Empty(t, problems, written)
		assert.Equal(t, want, probed(p))
	}
}

func TestSubstitutionIsBounded(t *testing.T) {
	var doubling strings.Builder
	for i := range 50 {
		fmt.Fprintf(&doubling, "v%d = ${v%d}${v%[2]d}\n", i, i+1)
	}
	_, problems := load(t, base+doubling.String()+"v50 = x\n"+probeKey+"text = ${v0}")
	assert.Contains(t, problems, "more than 16 MiB")
	_, problems = load(t, base+probeKey+"text = "+strings.Repeat("${", 100_000))
	assert.Contains(t, problems, "nested more than 64 deep")
}

func TestNoMessageShowsASecret(t *testing.T) {
	t.Setenv("PLAN_SECRET", `hunter2 "swordfish"`)
	for _, key := range []string{"a.channels.c.capacity", "a.sinks.k.type", "a.sinks.k.channel", "a.sinks", "a.sources.r.selector.optional", probeKey + "fault"} {
		for _, reference := range []string{"${env:PLAN_SECRET}", "${f[PLAN_SECRET]}", "${v}", "${x${env:PLAN_SECRET}}"} {
			_, problems := load(t, with(envFilter+"v = ${env:PLAN_SECRET}\n"+key+" = "+reference))
			assert.Contains(t, problems, strings.TrimSuffix(key, ".fault"))
			assert.NotRegexp(t, "(?i)hunter2|swordfish", problems)
		}
	}
}

func TestStateDirectoriesAreDistinctAndStayBelowTheRoot(t *testing.T) {
	text := strings.NewReplacer("= c\n", "= /x\n", ".c.", "./x.").Replace(base)
	p, _ := load(t, text)
	assert.Equal(t, filepath.Join(p.StateDir, "channels", "%2Fx"), p.Channels[0].StateDir)
	root, err := filepath.Abs("state")
	require.NoError(t, err)
	assert.Equal(t, root, filepath.Dir(p.StateDir))
	assert.NoDirExists(t, root)

	same, _, err := loader.Load(t.Context(), options(filepath.Join(root, "..", "1")))
	require.NoError(t, err)
	assert.Equal(t, p.StateDir, same.StateDir)
	elsewhere, _ := load(t, text)
	assert.NotEqual(t, filepath.Base(p.StateDir), filepath.Base(elsewhere.StateDir))
}

func TestThousandsOfComponentsLoadInWrittenOrder(t *testing.T) {
	const flows = 1667
	opts := options()
	opts.Properties = config.Properties{}
	var names []string
	for i := range flows {
		name := fmt.Sprint("n", flows-i)
		names = append(names, name)
		for key, value := range map[string]string{
			"sources.%s.type": "seq", "sources.%s.channels": name, "channels.%s.type": "memory",
			"sinks.%s.type": "null", "sinks.%s.channel": name, "sinks.%s.odd": "1",
		} {
			opts.Properties["a."+fmt.Sprintf(key, name)] = value
		}
	}
	for _, list := range []string{"a.sources", "a.channels", "a.sinks"} {
		opts.Properties[list] = strings.Join(names, " ")
	}
	p, problems, err := loader.Load(t.Context(), opts)
	require.NoError(t, err)
	assert.Len(t, problems, flows)
	for i, name := range names {
		require.Equal(t, []string{name, name, name}, []string{p.Sources[i].Name, p.Channels[i].Name, p.Groups[i].Sinks[0].Name})
	}
}

// fuzzed loads text, unless it has filters, which could run any command.
func fuzzed(t *testing.T, text string) (*loader.Plan, []loader.Problem) {
	t.Helper()
	file, err := config.Parse(strings.NewReader(text))
	if err != nil || strings.Contains(strings.ToLower(fmt.Sprint(file.Entries)), "configfilters") {
		return nil, nil
	}
	opts := options()
	opts.Properties = file.Properties()
	p, problems, err := loader.Load(t.Context(), opts)
	require.Equal(t, p == nil, err != nil)
	return p, problems
}

func FuzzLoad(f *testing.F) {
	f.Add(base)
	f.Add(with("a.sinkgroups = g\na.sinkgroups.g.sinks = k # j\na.Sources.r.selector.type = multiplexing\na.sinks.x = ${a.sinks}"))
	f.Fuzz(func(t *testing.T, text string) {
		p, problems := fuzzed(t, text)
		for _, problem := range problems {
			require.NotContains(t, problem.String(), "\n")
		}
		if p != nil {
			require.NoError(t, p.Draw(new(strings.Builder)))
		}
	})
}

func FuzzSubstitution(f *testing.F) {
	for _, seed := range []string{"plain", "${v}", "$${v}${", "${a${v}:-${f['k']}}", "${date:yyyy'}", "${" + probeKey + "text}"} {
		f.Add(seed, "${sys:d}")
	}
	file, err := config.Parse(strings.NewReader(base))
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, text, variable string) {
		opts := options()
		opts.Properties = file.Properties()
		opts.Properties[probeKey+"text"], opts.Properties["v"] = text, variable
		p, _, err := loader.Load(t.Context(), opts)
		if !strings.Contains(text, "${") {
			require.NoError(t, err)
			require.Equal(t, strings.TrimSpace(text), probed(p))
		}
	})
}
