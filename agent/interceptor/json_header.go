package interceptor

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/javatime"
	"example.com/millrace/agent/internal/jsonscan"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

func jsonHeaderType() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name: "json_header",
		Help: "Copies fields of a JSON body into headers, reads one as the event's time, and flags or drops a body that " +
			"is not JSON. A path is names and array indexes joined by dots, as in `user.id` or " +
			"`items.0.sku`. A string is copied without its quotes, any other value as written, and a null or missing " +
			"field sets no header. Bodies that are not JSON are logged and counted in `InvalidJsonCount`, and times " +
			"that are missing or cannot be read in `TimestampParseFailCount`.",
		Recipes: jsonRecipes,
		New:     func() component.Interceptor { return &jsonHeader{} },
	}
}

var jsonRecipes = []component.Recipe{
	{
		Job:   "copies the event's time from a field of a JSON body",
		Hints: []string{"time", "drift"},
		Lines: []string{
			"# Give your field, and its form: millis, seconds, rfc3339 or a pattern.",
			"timestampField = ts", "timestampFormat = millis",
		},
	},
	{
		Job:   "drops the events whose body is not JSON, and changes nothing else",
		Hints: []string{"etl", "json", "clean", "valid"},
		Lines: []string{"onInvalid = drop"},
	},
	{
		Job:   "copies a field of a JSON body to a header",
		Hints: []string{"json", "type", "topic", "table", "header", "rout", "multiplex"},
		Lines: []string{"# Give your header after headers., and your field as the value.", "headers.topic = type"},
	},
}

type invalidAction string

const (
	keepInvalid invalidAction = "keep"
	flagInvalid invalidAction = "flag"
	dropInvalid invalidAction = "drop"

	validPath = "a path such as user.id"
)

type jsonHeader struct {
	paths                config.Properties
	timePath, timeFormat string
	date                 dateHeader
	preserve             bool
	onInvalid            invalidAction
	invalidHeader        string

	fields   jsonscan.Paths
	copies   []fieldCopy
	timeSlot int
	log      *slog.Logger
	invalid  *atomic.Int64
}

type fieldCopy struct {
	target
	slot int
}

func (j *jsonHeader) Keys() []config.Key {
	return []config.Key{
		config.Prefix(&j.paths, "headers.", "Path of the JSON field to copy into the header `<name>`."),
		config.Func(&j.timePath, "timestampField", "Path of the field that holds the event's time.", validPath, normalPath).Word(),
		config.String(&j.timeFormat, "timestampFormat", "Format of `timestampField`: `millis` or `seconds` since 1970, `rfc3339`, "+
			"or a SimpleDateFormat pattern such as `yyyy-MM-dd HH:mm:ss`.").Default("millis"),
		j.date.zoneKey(),
		config.String(&j.date.header, "timestampHeader", "Header that gets the time, in milliseconds.").Word().Default("timestamp"),
		preserveKey(&j.preserve).Default(false),
		config.Enum(&j.onInvalid, "onInvalid", "What happens to an event whose body is not JSON.",
			config.Choice(keepInvalid), config.Choice(flagInvalid), config.Choice(dropInvalid)).Default(keepInvalid),
		config.String(&j.invalidHeader, "invalidHeader", "Header that `onInvalid = flag` sets to `true`. "+
			"Unless `preserveExisting` is true, `flag` also removes this header from an event with valid JSON.").Word().Default("invalidJson"),
	}
}

func (j *jsonHeader) Configure(setup *component.Setup) error {
	j.log, j.invalid = setup.Log, setup.Counters.Counter("InvalidJsonCount")
	var faults []error
	for _, header := range slices.Sorted(maps.Keys(j.paths)) {
		path, err := normalPath(config.TrimComment(j.paths[header]))
		if err != nil {
			faults = append(faults, &config.ConfigError{Key: "headers." + header, Value: j.paths[header], Err: err, Want: validPath})
		}
		j.copies = append(j.copies, fieldCopy{target{header, j.preserve}, j.fields.Add(path)})
	}
	var err error
	if j.date.parse, err = javatime.ParserOf(j.timeFormat); err != nil {
		faults = append(faults, &config.ConfigError{
			Key: "timestampFormat", Value: j.timeFormat, Err: err, Want: "millis, seconds, rfc3339 or a SimpleDateFormat pattern",
		})
	}
	if j.timePath != "" {
		j.timeSlot = j.fields.Add(j.timePath)
		j.date.prepare(setup)
	} else if len(j.copies) == 0 && j.onInvalid == keepInvalid {
		setup.Warn("onInvalid", "is keep, and neither headers.<name> nor timestampField is set, so no event is changed")
	}
	return errors.Join(faults...)
}

func (j *jsonHeader) Intercept(e *event.Event) (bool, error) {
	// The body is not copied, since nothing writes into it and no part of it is kept.
	body := strings.TrimPrefix(unsafe.String(unsafe.SliceData(e.Body), len(e.Body)), "\uFEFF")
	var onStack [16]jsonscan.Span
	spans, err := j.fields.Find(onStack[:], body)
	if err == nil {
		j.setHeaders(e, body, spans)
		return true, nil
	}
	j.invalid.Add(1)
	j.log.Warn("an event's body is not JSON", "error", err, "bytes", len(e.Body), "onInvalid", j.onInvalid)
	if j.onInvalid == flagInvalid {
		e.Headers.Set(j.invalidHeader, "true")
	}
	return j.onInvalid != dropInvalid, nil
}

var errNoTimeField = errors.New("the body lacks the field that timestampField names")

func (j *jsonHeader) setHeaders(e *event.Event, body string, spans []jsonscan.Span) {
	if j.onInvalid == flagInvalid && !j.preserve {
		e.Headers.Delete(j.invalidHeader) // or a sender could have valid events routed as invalid
	}
	for _, c := range j.copies {
		if text, ok := jsonText(spans[c.slot].In(body)); ok && c.wants(e) {
			c.give(e, text)
		}
	}
	if stamp := (target{j.date.header, j.preserve}); j.timePath == "" || !stamp.wants(e) {
		return
	}
	if text, ok := jsonText(spans[j.timeSlot].In(body)); ok {
		j.date.set(e, text)
	} else {
		j.date.fail(errNoTimeField)
	}
}

// normalPath also accepts the spellings $.a.b and a[0].
func normalPath(written string) (string, error) {
	path := strings.NewReplacer("[", ".", "]", "").Replace(strings.TrimPrefix(written, "$."))
	if strings.HasPrefix(written, "[") {
		path = path[1:]
	}
	if strings.Contains("."+path+".", "..") {
		return "", errors.New("the path has an empty element")
	}
	return path, nil
}

// jsonText returns a copy of a string's content, or of any other value as written. It
// reports false for null and for a missing value.
func jsonText(value string) (string, bool) {
	switch {
	case value == "" || value == "null":
		return "", false
	case value[0] == '"':
		value = jsonscan.Unquote(value)
	}
	return strings.Clone(headerValue(value)), true
}
