package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/millrace/agent/internal/loader"
	"example.com/millrace/agent/internal/smallfile"
	"example.com/millrace/agent/plan"
)

// scriptLimit is how much of a script is searched.
const scriptLimit = 1 << 20

var (
	scriptComment = regexp.MustCompile(`(^|\s)#[^\r\n]*`)
	scriptDefine  = regexp.MustCompile(`(?:^|[\s"'=])-D([\w.-]+)`)
	scriptExport  = regexp.MustCompile(`(?:^|[\s;])export[ \t]+(\w+)`)
	// onlyForJava matches the properties and variables that would do nothing here.
	onlyForJava = regexp.MustCompile(`^(` +
		`(com\.sun|sun|jdk|java\.(rmi|net|awt|library|util)|io\.netty|org\.apache\.flume\.log|flume\.log)\.|log4j|` +
		`(file\.encoding|java\.security\.egd)$|\w*(JAVA_\w+|CLASSPATH|LIBRARY_PATH)$)`)
)

// scriptWarnings says that the flume-env.sh in the -c directory is not run, and names
// what it sets that the agent has not been given. Values stay out, as they may be secrets.
func scriptWarnings(opts plan.Options) []loader.Problem {
	path := filepath.Join(opts.ConfDir, "flume-env.sh")
	if info, err := os.Stat(path); opts.ConfDir == "" || err != nil || !info.Mode().IsRegular() {
		return nil
	}
	message := "this script is not run: export the variables that it sets, and give its -D settings as arguments"
	if script, err := smallfile.Read(path, scriptLimit); err != nil {
		message += "; " + err.Error()
	} else if missing := missingSettings(string(smallfile.Text(script)), opts.Defines); len(missing) > 0 {
		message += "; missing: " + strings.Join(missing, " ")
	}
	return []loader.Problem{{File: path, Severity: loader.Warning, Message: message}}
}

// warnAboutScript logs [scriptWarnings], for a command that does not list problems.
func warnAboutScript(opts plan.Options) {
	for _, warning := range scriptWarnings(opts) {
		opts.Logger.Warn(warning.Message, "file", warning.File)
	}
}

// missingSettings returns words such as -Dflume.monitoring.port and $HADOOP_USER_NAME.
func missingSettings(script string, given map[string]string) (missing []string) {
	script = scriptComment.ReplaceAllString(script, "")
	for _, match := range scriptDefine.FindAllStringSubmatch(script, -1) {
		name := match[1]
		if _, isGiven := given[name]; name == "user.timezone" && os.Getenv("TZ") == "" {
			missing = append(missing, "$TZ") // which takes its place
		} else if !isGiven && name != "user.timezone" && !onlyForJava.MatchString(name) {
			missing = append(missing, "-D"+name)
		}
	}
	for _, match := range scriptExport.FindAllStringSubmatch(script, -1) {
		if _, isSet := os.LookupEnv(match[1]); !isSet && !onlyForJava.MatchString(match[1]) {
			missing = append(missing, "$"+match[1])
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}
