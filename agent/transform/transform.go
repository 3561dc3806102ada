// Package transform is the interceptor that parses a body, and filters and changes
// events by expressions. docs/agent/transform.md is its manual.
package transform

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"unsafe"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/eventbuf"
	"example.com/millrace/agent/internal/jsonscan"
	"example.com/millrace/agent/transform/internal/expression"
	"example.com/millrace/agent/transform/internal/fields"
	"example.com/millrace/event"
)

// Type returns the transform interceptor.
func Type() component.Type[component.Interceptor] {
	return component.Type[component.Interceptor]{
		Name: "transform",
		Help: "Parses the body, drops events, sets headers and fields, and writes a new body, by expressions. " +
			"[Transforming events](transform.md) has the language and a cookbook. Events that fail are counted in `TransformErrorCount`.",
		Cookbook: "docs/agent/transform.md",
		Recipes:  recipes,
		New:      func() component.Interceptor { return new(transform) },
	}
}

var recipes = []component.Recipe{
	{
		Job:   "drops the rows that do not have the right columns",
		Hints: []string{"csv", "column", "delimit", "split"},
		Lines: []string{"parse = csv", "# Give your delimiter, and a name for each column.", "delimiter = ,", "columns = id user amount", "onError = drop"},
	},
	{
		Job:   "hides a field of a JSON body",
		Hints: []string{"mask", "sensitiv", "desensiti", "redact", "anonym"},
		Lines: []string{"parse = json", "# Give your field, on both sides.", "fields.phone = mask(fields.phone, 4)", "output = json"},
	},
}

type transform struct {
	settings

	parser          *fields.Parser
	readsBody       bool
	keep, body      *expression.Program // nil if unset
	headers, fields []assignment        // in name order
	output          fields.Output       // nil if unset

	log      *slog.Logger
	failures *atomic.Int64
	workers  sync.Pool
}

type assignment struct {
	name    string
	program *expression.Program
}

// A worker has the memory for one event at a time.
type worker struct {
	env             expression.Env
	headers, fields []fields.Value
	output          []byte
	arena           eventbuf.Arena // for new bodies and header values
}

func (*transform) Differences() component.Differences {
	return component.Differences{}.Always("Flume has no such type, and drops a source that names it.")
}

func (t *transform) Intercept(e *event.Event) (bool, error) {
	w, ok := t.workers.Get().(*worker)
	if !ok {
		w = &worker{headers: make([]fields.Value, len(t.headers)), fields: make([]fields.Value, len(t.fields))}
	}
	size := len(e.Body)
	keep, err := t.apply(w, e)
	if max(size, len(w.output)) <= maxReusedSize {
		t.workers.Put(w)
	}
	if err == nil {
		return keep, nil
	}

	t.failures.Add(1)
	if t.onError == deadLetter {
		return false, err
	}
	t.log.Warn("cannot transform an event", "error", err, "bytes", len(e.Body), "onError", t.onError)
	return t.onError == keepEvent, nil
}

// maxReusedSize keeps a worker that has grown for one large event from staying in the pool.
const maxReusedSize = 256 << 10

// apply changes e only once everything has been computed. So each expression sees the
// event as it arrived, and a failure leaves it that way.
func (t *transform) apply(w *worker, e *event.Event) (keep bool, err error) {
	if t.readsBody && len(e.Body) > t.maxBodyBytes {
		return false, fmt.Errorf("the body has %d bytes, and maxBodyBytes is %d", len(e.Body), t.maxBodyBytes)
	}
	// The body is not copied, since nothing writes into it and no part of it is kept.
	body := unsafe.String(unsafe.SliceData(e.Body), len(e.Body))
	w.env.Reset(body, e.Headers)
	if err := t.parser.Parse(&w.env.Record, body); err != nil {
		return false, err
	}
	if t.keep != nil {
		keep, err := t.keep.Holds(&w.env)
		if err != nil {
			return false, fmt.Errorf("keep: %w", err)
		}
		if !keep {
			return false, nil
		}
	}
	for i, header := range t.headers {
		w.headers[i], err = header.program.HeaderValue(&w.env)
		if err != nil {
			return false, fmt.Errorf("headers.%s: %w", header.name, err)
		}
	}
	newBody, err := t.newBody(w, e.Body)
	if err != nil {
		return false, err
	}

	e.Body = newBody
	for i, value := range w.headers {
		if value != fields.Null {
			e.Headers.Set(t.headers[i].name, w.arena.Concat(jsonscan.ValidUTF8(value.String()), nil))
		}
	}
	return true, nil
}

func (t *transform) newBody(w *worker, old []byte) (_ []byte, err error) {
	switch {
	case t.body != nil:
		value, err := t.body.Value(&w.env)
		if err == nil && value == fields.Null {
			err = errNullBody
		}
		if err != nil {
			return nil, fmt.Errorf("body: %w", err)
		}
		w.output = append(w.output[:0], value.String()...)
	case t.output != nil:
		for i, field := range t.fields {
			w.fields[i], err = field.program.Value(&w.env)
			if err != nil {
				return nil, fmt.Errorf("fields.%s: %w", field.name, err)
			}
		}
		w.output, err = t.output(w.output[:0], &w.env.Record, w.fields)
		if err != nil {
			return nil, err
		}
	default:
		return old, nil
	}
	return w.arena.Bytes(w.output), nil
}

// errNullBody keeps a missing field from turning events into empty ones.
var errNullBody = errors.New("the result is null; end the expression with ?? body to keep the original body")
