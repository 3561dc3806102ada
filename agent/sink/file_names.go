package sink

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"

	"example.com/millrace/config"
)

type pathManager string

const (
	bySeries   pathManager = "default"
	byRollTime pathManager = "rolltime"
)

// fileNames generates the names of file_roll's files: <prefix><stamp>-<number>.<extension>.
type fileNames struct {
	manager           pathManager
	prefix, extension string

	stamp  string
	number int
}

func (n *fileNames) keys() []config.Key {
	const (
		classes = "org.apache.flume.formatter.output."
		valid   = "part of a file's name, with no slash, backslash or control character; a directory belongs in " + keyDirectory
	)
	return []config.Key{
		config.Enum(&n.manager, "sink.pathManager",
			"How files are named. `default` gives the time of the sink's first file in epoch milliseconds, and a sequence number. "+
				"`rolltime` gives each file's own local time as `yyyyMMddHHmmss`, and a number within that second.",
			config.Choice(bySeries, classes+"DefaultPathManager$Builder"),
			config.Choice(byRollTime, classes+"RollTimePathManager$Builder")).Default(bySeries),
		config.Func(&n.prefix, "sink.pathManager.prefix", "Text at the start of each name.", valid, parseNamePart),
		config.Func(&n.extension, "sink.pathManager.extension", "Text at the end of each name, after a dot.", valid, parseNamePart),
	}
}

func parseNamePart(text string) (string, error) {
	// IsLocal adds the platform's own rules, such as a drive letter on Windows.
	if strings.ContainsAny(text, `/\`) || strings.ContainsFunc(text, unicode.IsControl) || !filepath.IsLocal(text+"1") {
		return "", errors.New("not allowed in a file name")
	}
	return text, nil
}

func (n *fileNames) next(now time.Time) string {
	if n.manager == byRollTime {
		if stamp := now.Format("20060102150405"); stamp != n.stamp {
			n.stamp, n.number = stamp, 0
		}
	} else if n.stamp == "" {
		n.stamp = strconv.FormatInt(now.UnixMilli(), 10)
	}
	n.number++
	name := n.prefix + n.stamp + "-" + strconv.Itoa(n.number)
	if n.extension != "" {
		name += "." + n.extension
	}
	return name
}
