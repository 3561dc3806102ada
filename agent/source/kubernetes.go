package source

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/containerlog"
	"example.com/millrace/agent/internal/javaregex"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/agent/internal/tail"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

const headerMalformedEntry = "kubernetes.malformed"

var kubernetesType = component.Type[component.Source]{
	Name: "kubernetes",
	Help: "Follows the logs of a node's containers, in the CRI format or Docker's json-file, and makes an event of each line that a " +
		"container wrote. The headers are `namespace`, `pod`, `container`, `stream` and `timestamp`. A line that is in " +
		"neither format is kept whole, with the header `" + headerMalformedEntry + "`. See [Kubernetes](kubernetes.md).",
	New: func() component.Source { return new(kubernetes) },
}

type kubernetes struct {
	fileFollower
	logDir                       string
	namespaces, pods, containers nameFilter
	includeOwnLog                bool

	malformed *atomic.Int64
}

func (s *kubernetes) Keys() []config.Key {
	o := &s.opts
	return slices.Concat(
		[]config.Key{config.String(&s.logDir, "logDir", "Where the kubelet keeps the pods' logs.").Default("/var/log/pods")},
		s.namespaces.keys("Namespaces"), s.pods.keys("Pods"), s.containers.keys("Containers"),
		[]config.Key{
			config.Bool(&s.includeOwnLog, "includeOwnLog", "Also read the log of the agent's own container. "+
				"If the agent logs a line for each event, this creates an endless loop.").Default(false),
			config.Bool(&o.SkipToEnd, "skipToEnd", "When the source starts, skip the existing content of logs that have no saved position.").Default(false),
			config.Duration(&o.PartialTimeout, "partialTimeout", "How long to wait for the rest of an unfinished line. The part so far is then sent "+
				"as a piece, numbered in the header `"+lines.SplitHeader+"`.").Default(10 * time.Second).Min(time.Millisecond),
			config.Int(&o.BatchSize, "batchSize", "Maximum number of events in one put.").Default(defaultBatchSize).Min(1),
		},
		s.multilineKeys())
}

func (s *kubernetes) Configure(setup *component.Setup) error {
	s.configure(setup, s.appendEvents)
	s.malformed = setup.Counters.Counter("MalformedLineCount")
	o := &s.opts
	o.ContainerLogs, o.PositionFile = true, filepath.Join(setup.StateDir, "positions.json")
	o.ExportInterval, o.PollInterval, o.IdleTimeout = 3*time.Second, 5*time.Second, 2*time.Minute

	isOwn := containerlog.IsSelf()
	excludes := func(dir string) bool {
		c, ok := containerlog.ContainerAt(dir)
		return !ok || !s.includeOwnLog && isOwn(c) ||
			!s.namespaces.allows(c.Namespace) || !s.pods.allows(c.Pod) || !s.containers.allows(c.Name)
	}
	// The number counts the container's restarts.
	pattern, patternErr := javaregex.CompileWhole(`[0-9]+\.log`)
	dir, err := filepath.Abs(s.logDir)
	o.Groups = []tail.Group{{Name: "containers", Dir: filepath.Join(dir, "*", "*"), Pattern: pattern, Excludes: excludes}}
	return errors.Join(err, patternErr)
}

func (s *kubernetes) Probe(ctx context.Context) []component.Finding {
	return []component.Finding{probeGroup(ctx, s.opts.Groups[0])}
}

// ReadSample makes up a container if path is not below a pod's directory.
func (s *kubernetes) ReadSample(path string, sample []byte) ([]event.Event, error) {
	if _, ok := containerlog.ContainerAt(filepath.Dir(path)); !ok {
		path = filepath.Join("default_sample_0", "sample", "0.log")
	}
	return s.appendEvents(nil, tail.Batch{Path: path, Records: s.opts.Split(sample)}), nil
}

func (s *kubernetes) appendEvents(events []event.Event, batch tail.Batch) []event.Event {
	const each = 5
	c, _ := containerlog.ContainerAt(filepath.Dir(batch.Path)) // other directories are excluded
	slab := make(event.Headers, each*len(batch.Records))
	var millis int64
	var timestamp string
	for i, record := range batch.Records {
		stream := event.Header{Key: "stream", Value: record.Stream.String()}
		if record.Stream == containerlog.Malformed {
			s.malformed.Add(1)
			stream, record.Millis = event.Header{Key: headerMalformedEntry, Value: "true"}, time.Now().UnixMilli()
		}
		if i == 0 || record.Millis != millis {
			millis, timestamp = record.Millis, strconv.FormatInt(record.Millis, 10)
		}
		headers := slab[i*each : i*each : (i+1)*each]
		headers = append(headers,
			event.Header{Key: "namespace", Value: c.Namespace}, event.Header{Key: "pod", Value: c.Pod},
			event.Header{Key: "container", Value: c.Name}, stream, event.Header{Key: "timestamp", Value: timestamp})
		if record.Piece > 0 {
			headers.Set(lines.SplitHeader, strconv.Itoa(record.Piece))
		}
		if record.Piece == 1 {
			s.split.Add(1)
		}
		events = append(events, event.Event{Headers: headers, Body: record.Body})
	}
	return events
}

// A nameFilter selects namespaces, pods or containers by shell patterns.
type nameFilter struct{ include, exclude []string }

func (f *nameFilter) keys(things string) []config.Key {
	const want = "names or shell patterns, such as web-*"
	noun := strings.ToLower(things)
	return []config.Key{
		config.Func(&f.include, "include"+things, "If set, only these "+noun+" are read. `*` stands for any text.", want, parseNamePatterns),
		config.Func(&f.exclude, "exclude"+things, "These "+noun+" are not read, even if they are included.", want, parseNamePatterns),
	}
}

func parseNamePatterns(list string) ([]string, error) {
	patterns := strings.Fields(strings.ReplaceAll(strings.ToLower(config.TrimComment(list)), ",", " "))
	for _, pattern := range patterns {
		// Kubernetes' names have none of these, so such a pattern would never match.
		if strings.ContainsAny(pattern, `/_|()^$+\"'`) {
			return nil, errors.New(pattern + " cannot match a Kubernetes name")
		}
		if _, err := path.Match(pattern, ""); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

func (f *nameFilter) allows(name string) bool {
	matches := func(pattern string) bool {
		found, _ := path.Match(pattern, name) // it has been checked
		return found
	}
	return (len(f.include) == 0 || slices.ContainsFunc(f.include, matches)) && !slices.ContainsFunc(f.exclude, matches)
}
