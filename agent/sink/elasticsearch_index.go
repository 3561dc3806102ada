package sink

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/bucketpath"
	"example.com/millrace/agent/internal/javatime"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

const keyIndex = "index"

// An indexNamer names the index of each event. One goroutine may use it at a time.
type indexNamer struct {
	pattern string
	zone    *time.Location

	// isDateMath is set for a fixed name in angle brackets, which the server evaluates.
	isDateMath bool

	parts []indexPart
	name  []byte
}

// An indexPart uses the clock for an event with no timestamp, as Flume's sink did.
type indexPart struct{ byHeader, byClock *bucketpath.Template }

func (n *indexNamer) keys() []config.Key {
	return []config.Key{
		config.String(&n.pattern, keyIndex, "The index, alias or data stream, with the escapes of `hdfs.path`, as in `logs-%{app}-%Y.%m.%d`. "+
			"Dates come from the header `timestamp`, or else from the current time.").Word(),
		config.Func(&n.zone, "timeZone", "Time zone of the dates in `index`. The default is UTC.",
			"a zone such as UTC, Asia/Shanghai or +08:00", javatime.Zone).Word(),
	}
}

func (n *indexNamer) configure(setup *component.Setup, flume *flumeElasticsearchKeys) error {
	switch {
	case n.pattern != "" && flume.indexName != "":
		return &config.ConfigError{Key: keyIndexName, Err: errors.New("is the old name of the index setting, which is also set"), Want: "only one of them"}
	case n.pattern != "":
		return n.add(setup, keyIndex, n.pattern, cmp.Or(n.zone, time.UTC))
	case !flume.inUse():
		return &config.ConfigError{Key: keyIndex, Err: config.ErrNotSet, Want: "a name such as logs-%Y.%m.%d"}
	}
	err := n.add(setup, keyIndexName, cmp.Or(flume.indexName, "flume"), n.zone)
	if err != nil || flume.builder == simpleIndexNames {
		return err
	}
	return n.add(setup, keyIndexName, "-%Y-%m-%d", cmp.Or(n.zone, time.UTC))
}

func (n *indexNamer) add(setup *component.Setup, key, pattern string, zone *time.Location) error {
	byHeader, err := bucketpath.Compile(pattern, bucketpath.Options{Zone: zone})
	if err != nil {
		return &config.ConfigError{Key: key, Value: pattern, Err: err}
	}
	byClock, _ := bucketpath.Compile(pattern, bucketpath.Options{Zone: zone, UseClock: true}) // it has just compiled
	for _, escape := range byHeader.UnknownEscapes() {
		setup.Warn(key, escape+" is not an escape, and expands to nothing")
	}
	fixed, isWhole := byHeader.Fixed()
	if isWhole && strings.HasPrefix(fixed, "<") {
		n.isDateMath = true
	} else if fixed != strings.ToLower(fixed) || strings.ContainsAny(fixed, ` "*,/:<>?\|#`) {
		return &config.ConfigError{Key: key, Value: pattern, Want: `a name in lower case, with no space and none of "*,/:<>?\|#`}
	}
	n.parts = append(n.parts, indexPart{byHeader, byClock})
	return nil
}

// of returns a name that is valid until the next call.
func (n *indexNamer) of(e *event.Event) ([]byte, error) {
	n.name = n.name[:0]
	for _, part := range n.parts {
		var err error
		n.name, err = part.byHeader.Append(n.name, e)
		if errors.Is(err, bucketpath.ErrNoTimestamp) {
			n.name, err = part.byClock.Append(n.name, e)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(n.name) == 0 {
		return nil, errors.New("the index name is empty, because the event lacks the headers that it is built from")
	}
	if n.name[0] == '<' && !n.isDateMath {
		return nil, errors.New("a header makes the name of the index begin with <, which the server would evaluate as date math")
	}
	return n.name, nil
}
