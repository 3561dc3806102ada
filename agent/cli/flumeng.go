package cli

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/millrace/agent/plan"
)

// flumeFlags are those of flume-ng agent that say what to load.
type flumeFlags struct {
	name, conf          string
	files, defines, jvm []string
	flags               *pflag.FlagSet
}

// javaFlags are accepted because scripts are full of them. A flag with an unsupported
// message would change what runs, so it is an error. The others have no effect.
var javaFlags = []struct{ name, shorthand, unsupported string }{
	{"classpath", "C", ""},
	{"plugins-path", "", ""},
	{"backup-directory", "b", ""},
	{"zkBasePath", "p", ""},
	{"conf-user", "", ""},
	{"conf-password", "", ""},
	{"auth-provider", "a", ""},
	{"zkConnString", "z", "configuration from ZooKeeper is not supported: save it to a file, and give that to -f"},
	{"conf-uri", "u", "configuration from a URL is not supported: save it to a file, and give that to -f"},
	{"conf-provider", "", "configuration from a Java class is not supported: save it to a file, and give that to -f"},
}

func (f *flumeFlags) declare(flags *pflag.FlagSet) {
	f.flags = flags
	flags.StringVarP(&f.name, "name", "n", "", "the agent's `NAME`, which starts its keys")
	flags.StringArrayVarP(&f.files, "conf-file", "f", nil, "a configuration `FILE`; may be repeated, and a later one wins")
	flags.StringArrayVarP(&f.defines, "define", "D", nil, "set a property, as -D`KEY=VALUE`, for ${sys:KEY}, monitoring, TLS or the log level")
	flags.StringVarP(&f.conf, "conf", "c", "", "Flume's configuration `DIR`, for files such as core-site.xml; a flume-env.sh there is not run")
	flags.StringArrayVar(&f.jvm, "jvm", nil, "")
	flags.Lookup("jvm").Hidden = true
	for _, flag := range javaFlags {
		flags.StringArrayP(flag.name, flag.shorthand, nil, "")
		flags.Lookup(flag.name).Hidden = true
	}
}

// options checks the flags, and logs a notice for each that has no effect.
func (f *flumeFlags) options(e *env) (plan.Options, error) {
	opts := plan.Options{Agent: f.name, Files: f.files, Defines: map[string]string{}, ConfDir: f.conf, Registry: e.registry}
	for i, pair := range f.defines {
		key, value, _ := cutPair(pair) // to Java, a key alone has an empty value
		if key == "" {
			return opts, usagef("-D flag number %d is malformed: want -DKEY=VALUE", i+1)
		}
		opts.Defines[key] = value
	}
	e.setLogLevel(opts.Defines["flume.root.logger"])
	opts.Logger = e.log

	ignored := slices.Clone(f.jvm)
	for _, flag := range javaFlags {
		switch {
		case !f.flags.Changed(flag.name):
		case flag.unsupported != "":
			return opts, errors.New(flag.unsupported)
		default:
			ignored = append(ignored, "--"+flag.name)
		}
	}
	if len(f.files) == 0 {
		return opts, usagef("give the configuration with -f FILE")
	}
	if len(ignored) > 0 {
		opts.Logger.Info("these flags are for Java, and have no effect", "flags", strings.Join(ignored, " "))
	}
	return opts, nil
}

// normalizeArgs rewrites the arguments of a command with [flumeFlags] for cobra. As for
// flume-ng, the JVM's flags may be anywhere, and a long flag may have one dash or be
// abbreviated.
func normalizeArgs(root *cobra.Command, args []string) []string {
	var moved, rest []string
	for _, arg := range args {
		switch {
		case strings.HasPrefix(arg, "-D") && arg != "-D":
			moved = append(moved, "--define="+arg[len("-D"):])
		case isForJVM(arg):
			name, _, _ := strings.Cut(arg, "=") // the rest may be a password
			moved = append(moved, "--jvm="+name)
		default:
			rest = append(rest, arg)
		}
	}
	cmd, _, err := root.Find(rest[:min(1, len(rest))])
	if err != nil || cmd.Flags().Lookup("conf-file") == nil {
		return args
	}
	cmd.InitDefaultHelpFlag()
	for i, arg := range rest {
		rest[i] = longFlag(cmd.Flags(), arg)
	}
	return slices.Insert(rest, 1, moved...)
}

func isForJVM(arg string) bool {
	return slices.ContainsFunc([]string{"-X", "-javaagent", "-agentlib", "-agentpath"},
		func(prefix string) bool { return strings.HasPrefix(arg, prefix) })
}

// abbreviations are flume-ng's short flags of more than one letter.
var abbreviations = map[string]string{"user": "conf-user", "pwd": "conf-password", "prov": "conf-provider"}

// longFlag returns arg in full if it stands for exactly one long flag.
func longFlag(flags *pflag.FlagSet, arg string) string {
	written, _, _ := strings.Cut(arg, "=")
	name := strings.TrimLeft(written, "-")
	if name == written || len(name) < 2 {
		return arg
	}
	name = cmp.Or(abbreviations[name], name)
	var matches []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, name) {
			matches = append(matches, flag.Name)
		}
	})
	if len(matches) == 1 {
		name = matches[0]
	}
	if flags.Lookup(name) == nil {
		return arg
	}
	return "--" + name + arg[len(written):]
}
