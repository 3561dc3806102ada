package serializer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/avrofile"
	"example.com/millrace/agent/internal/smallfile"
)

const (
	// schemaLifetime is how long a schema from a URL is cached for new files.
	schemaLifetime = 30 * time.Second
	// recheckAfter keeps a flood of bad events from becoming a flood of requests.
	recheckAfter = time.Second

	maxSchemaSize  = 1 << 20
	maxCachedBytes = 16 << 20

	conditionStaleSchema = "stale_schema"
)

// A schemaCache holds the result of loading each source: a schema or an error.
type schemaCache struct {
	health *component.Health

	mu      sync.Mutex
	entries map[schemaSource]cachedSchema
	bytes   int
	stale   map[schemaSource]bool // the entries whose URL could not be read again
}

type cachedSchema struct {
	schema *avrofile.Schema
	err    error
	loaded time.Time
}

// clone copies s, so that it does not keep an event's memory alive.
func (s schemaSource) clone() schemaSource { return schemaSource{strings.Clone(s.value), s.isURL} }

// get returns source's schema, as it was at most maxAge ago.
func (c *schemaCache) get(source schemaSource, maxAge time.Duration, load func(schemaSource) (*avrofile.Schema, error)) (*avrofile.Schema, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, known := c.entries[source]
	if known && (!source.isURL || time.Since(entry.loaded) < maxAge) {
		return entry.schema, entry.err
	}
	schema, err := load(source)
	if errors.Is(err, component.ErrNotYet) {
		// The cached schema is good enough to start a file, but too old to refuse a body by.
		if entry.schema == nil || maxAge < schemaLifetime {
			return nil, err
		}
		c.stale[source.clone()] = true
		c.health.Raise(component.Condition{
			Kind: conditionStaleSchema, Summary: "reloading an Avro schema failed; using the cached copy", Err: err,
			NextStep: "Make the schema readable at its URL again before the next restart, which empties the cache.",
		})
		entry.loaded = time.Now().Add(-recheckAfter)
		c.entries[source] = entry
		return entry.schema, nil
	}
	c.put(source, cachedSchema{schema, err, time.Now()})
	delete(c.stale, source)
	if len(c.stale) == 0 {
		c.health.Clear(conditionStaleSchema)
	}
	return schema, err
}

// put empties the cache when it is full. That happens only if senders keep sending
// new schemas.
func (c *schemaCache) put(source schemaSource, entry cachedSchema) {
	const overhead = 1 << 10
	size := overhead + len(source.value)
	if entry.schema != nil {
		size += len(entry.schema.Text)
	}
	if size > maxCachedBytes {
		return
	}
	if c.entries == nil || c.bytes+size > maxCachedBytes {
		c.entries, c.stale, c.bytes = map[schemaSource]cachedSchema{}, map[schemaSource]bool{}, 0
	}
	c.entries[source.clone()] = entry
	c.bytes += size
}

// Java's parser allows comments, and many schema files begin with one.
var stringOrComment = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|//[^\r\n]*|/\*(?:.*?\*/|.*)`)

func parseSchema(text []byte) (*avrofile.Schema, error) {
	if len(text) > maxSchemaSize {
		return nil, fmt.Errorf("the schema is over %d bytes", maxSchemaSize)
	}
	return avrofile.ParseSchema(stringOrComment.ReplaceAllFunc(smallfile.Text(text), func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte{' '}
	}))
}
