package source

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/javaregex"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/agent/internal/tail"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

var taildirType = component.Type[component.Source]{
	Name:    "TAILDIR",
	Aliases: []string{"org.apache.flume.source.taildir.TaildirSource"},
	Help: "Follows growing files and makes an event of each line, starting from the position file that Flume left. The pieces " +
		"of a split line are marked with the header `" + lines.SplitHeader + "` and counted in `LineSplitCount`. See [Collecting " +
		"logs](collecting.md).",
	InFlume: component.FlumeBatchSize(100, "batchSize"),
	New:     func() component.Source { return new(taildir) },
}

const (
	taildirKeyGroups    = "filegroups"
	taildirKeyPositions = "positionFile"
)

type taildir struct {
	fileFollower
	groups         []string
	paths, headers config.Properties
	offsetHeader   bool
	fileHeader     bool
	fileHeaderKey  string

	groupHeaders map[string]event.Headers
}

func (s *taildir) Keys() []config.Key {
	o := &s.opts
	return slices.Concat([]config.Key{
		config.List(&s.groups, taildirKeyGroups, "Names of the groups of files.").Required(),
		config.Prefix(&s.paths, taildirKeyGroups+".", "The path of each group: a directory, which may contain `*` and `**`, followed by a regular expression that must match the whole file name."),
		config.Prefix(&s.headers, "headers.", "Fixed headers, as headers.GROUP.NAME."),
		config.String(&o.PositionFile, taildirKeyPositions,
			"Where positions are saved, by default ~/.flume/taildir_position.json. Each source needs its own.").Word(),
		config.Duration(&o.ExportInterval, "writePosInterval", "Time between writes of Flume's position file. Millrace saves its own positions within 100 ms.").
			Default(3 * time.Second).Min(time.Millisecond),
		config.Int(&o.BatchSize, "batchSize", "Maximum number of events in one put.").Default(defaultBatchSize).Min(1),
		config.Int(&o.BatchesPerTurn, "maxBatchCount", "Maximum number of batches read from one file before moving to the next file. The source also moves on after 256 KiB, 4,000 events or 10 ms."),
		config.Bool(&o.SkipToEnd, "skipToEnd", "When the source starts, skip the existing content of files that have no saved position.").Default(false),
		config.Duration(&o.IdleTimeout, "idleTimeout", "How long an unchanged file stays open.").
			Default(2 * time.Minute).Min(time.Millisecond),
		config.Bool(&s.offsetHeader, "byteOffsetHeader", "Add the header byteoffset, the offset of the line in its file.").Default(false),
		config.Bool(&s.fileHeader, "fileHeader", "Add a header with the file's absolute path.").Default(false),
		config.String(&s.fileHeaderKey, "fileHeaderKey", "Name of the header with the file's path.").Word().Default("file"),
	}, s.multilineKeys(), []config.Key{
		config.Duration(&o.PollInterval, "maxBackoffSleep", "How often to poll for file changes that the system does not announce, as on NFS.").
			Default(5 * time.Second).Min(time.Millisecond),
		config.Unused("backoffSleepIncrement", "files are read as they change"),
		config.Unused("cachePatternMatching", "directories are listed as they change"),
	})
}

func (s *taildir) Configure(setup *component.Setup) error {
	s.configure(setup, s.appendEvents)
	s.configureHeaders(setup)
	return errors.Join(s.configureGroups(setup), s.configurePositionFile(setup))
}

func (s *taildir) configureGroups(setup *component.Setup) error {
	var errs []error
	for _, name := range s.groups {
		key, path := taildirKeyGroups+"."+name, config.TrimComment(s.paths[name])
		if path == "" {
			setup.Warn(key, "is not set, so the group is skipped")
			continue
		}
		group, err := taildirGroup(name, path)
		if err != nil {
			errs = append(errs, &config.ConfigError{Key: key, Value: path, Err: err, Want: "a directory and a regular expression, such as /var/log/app/.*log"})
			continue
		}
		if _, err := os.Stat(group.Base()); err != nil {
			setup.Warn(key, "names a directory that cannot be found yet; in the directory part, only * and ** are wildcards")
		}
		s.opts.Groups = append(s.opts.Groups, group)
	}
	for _, name := range slices.Sorted(maps.Keys(s.paths)) {
		if !slices.Contains(s.groups, name) {
			setup.Warn(taildirKeyGroups+"."+name, "has no effect, because filegroups does not list its name")
		}
	}
	if len(errs) == 0 && len(s.opts.Groups) == 0 {
		return &config.ConfigError{Key: taildirKeyGroups, Value: strings.Join(s.groups, " "), Want: "a group that has a path in filegroups.NAME"}
	}
	return errors.Join(errs...)
}

// taildirGroup splits path at its last slash. A backslash belongs to the
// pattern, on Windows too.
func taildirGroup(name, path string) (group tail.Group, err error) {
	cut := strings.LastIndexByte(path, '/') + 1
	if cut == len(path) {
		return group, errors.New("no file name follows the directory")
	}
	group.Name = name
	pattern := path[cut:]
	group.Pattern, err = javaregex.CompileWhole(pattern)
	if err == nil {
		group.Dir, err = filepath.Abs(path[:cut])
	} else if strings.HasPrefix(pattern, "*") {
		meant := strings.NewReplacer("*", ".*", "?", ".", ".", "[.]").Replace(pattern)
		err = fmt.Errorf("%s is a shell pattern; write it as the regular expression %s", pattern, meant)
	}
	return group, err
}

func (s *taildir) hasWildcard() bool {
	return slices.ContainsFunc(s.opts.Groups, func(g tail.Group) bool { return g.Base() != g.Dir })
}

func (s *taildir) configureHeaders(setup *component.Setup) {
	s.groupHeaders = map[string]event.Headers{}
	for _, key := range slices.Sorted(maps.Keys(s.headers)) {
		group, name, _ := strings.Cut(key, ".")
		if name == "" || !slices.Contains(s.groups, group) {
			setup.Warn("headers."+key, "has no effect: want headers.GROUP.NAME, with a group that filegroups lists")
			continue
		}
		s.groupHeaders[group] = append(s.groupHeaders[group], event.Header{Key: name, Value: s.headers[key]})
	}
}

func (s *taildir) configurePositionFile(setup *component.Setup) (err error) {
	path := s.opts.PositionFile
	if path == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return &config.ConfigError{Key: taildirKeyPositions, Err: err, Want: "a path"}
		}
		path = filepath.Join(home, ".flume", "taildir_position.json")
	}
	s.opts.PositionFile, err = filepath.Abs(path)
	if err == nil {
		setup.Claim(taildirKeyPositions, s.opts.PositionFile)
	}
	return err
}

func (s *taildir) appendEvents(events []event.Event, batch tail.Batch) []event.Event {
	shared := s.groupHeaders[batch.Group]
	if s.fileHeader {
		shared = slices.Clone(shared)
		shared.Set(s.fileHeaderKey, batch.Path)
	}
	each := len(shared)
	if s.offsetHeader {
		each++
	}
	spare := make(event.Headers, each*len(batch.Records))
	for _, record := range batch.Records {
		e := event.Event{Body: record.Body}
		if each > 0 {
			e.Headers, spare = spare[:0:each], spare[each:]
		}
		if s.offsetHeader {
			e.Headers = append(e.Headers, event.Header{Key: "byteoffset", Value: strconv.FormatInt(record.Offset, 10)})
		}
		e.Headers = append(e.Headers, shared...)
		if record.Piece > 0 {
			e.Headers.Set(lines.SplitHeader, strconv.Itoa(record.Piece))
		}
		if record.Piece == 1 {
			s.split.Add(1)
			s.opts.Log.Warn("a line exceeds the size limit; splitting it into several events", "file", batch.Path, "offset", record.Offset, "limit", lines.MaxSize)
		}
		events = append(events, e)
	}
	return events
}
