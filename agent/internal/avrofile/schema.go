package avrofile

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/hamba/avro/v2/pkg/crc64"

	"example.com/millrace/internal/rpc/wire"
)

// maxCanonicalSize bounds a schema that repeats a long namespace in many names.
const maxCanonicalSize = 2 * maxHeaderSize

// A Schema describes a container's records.
type Schema struct {
	// Text is its JSON, without white space.
	Text string
	// Hash is the CRC-64-AVRO of its Parsing Canonical Form, in little-endian hex.
	Hash string

	root *shape
}

type kind int

const (
	fixed    kind = iota // size bytes
	varint               // one number, of at most size bytes
	symbol               // a number below size
	sized                // a length, and that many bytes
	sequence             // each of parts
	union                // one of parts
	repeated             // blocks of parts[0]
)

// A shape is the part of a type that is needed to find the end of a value.
type shape struct {
	kind  kind
	size  uint64
	parts []*shape
}

var primitives = map[string]*shape{
	"null": {kind: fixed}, "boolean": {kind: fixed, size: 1},
	"float": {kind: fixed, size: 4}, "double": {kind: fixed, size: 8},
	"int": {kind: varint, size: 5}, "long": {kind: varint, size: 10},
	"bytes": {kind: sized}, "string": {kind: sized},
}

// ParseSchema reads a schema's JSON. It does not use hamba's parser, whose
// canonical form keeps logical types and so hashes differently from Java's.
func ParseSchema(text []byte) (*Schema, error) {
	var tree any
	var compact bytes.Buffer
	if err := json.Unmarshal(text, &tree); err != nil {
		return nil, fmt.Errorf("the schema is not JSON: %w", err)
	}
	_ = json.Compact(&compact, text) // it is valid
	p := parser{named: map[string]*shape{}}
	root := p.parse(tree, "")
	if p.err != nil {
		return nil, fmt.Errorf("invalid schema: %w", p.err)
	}
	hash := crc64.SumWithByteOrder(p.canonical, crc64.LittleEndian)
	return &Schema{Text: compact.String(), Hash: hex.EncodeToString(hash[:]), root: root}, nil
}

// A parser makes shapes, and writes the canonical form as it goes.
type parser struct {
	named     map[string]*shape
	canonical []byte
	err       error // the first
}

func (p *parser) fail(err error) *shape {
	if p.err == nil {
		p.err = err
	}
	return nil
}

func (p *parser) write(texts ...string) {
	for _, text := range texts {
		p.canonical = append(p.canonical, text...)
	}
	if len(p.canonical) > maxCanonicalSize {
		p.fail(fmt.Errorf("its canonical form is larger than %d bytes", maxCanonicalSize))
	}
}

// list writes an array, and calls each to write every item.
func (p *parser) list(value any, each func(item any)) {
	items, ok := value.([]any)
	if !ok {
		p.fail(errors.New("a record has no fields array, or an enum has no symbols array"))
	}
	p.write("[")
	for i := 0; i < len(items) && p.err == nil; i++ {
		if i > 0 {
			p.write(",")
		}
		each(items[i])
	}
	p.write("]")
}

func (p *parser) parse(node any, namespace string) *shape {
	switch node := node.(type) {
	case string:
		return p.refer(node, namespace)
	case []any:
		t := &shape{kind: union}
		p.list(node, func(branch any) { t.parts = append(t.parts, p.parse(branch, namespace)) })
		return t
	case map[string]any:
		return p.parseObject(node, namespace)
	}
	return p.fail(errors.New("a type is missing"))
}

func (p *parser) refer(name, namespace string) *shape {
	t := primitives[name]
	if t == nil {
		if full := qualify(name, namespace); p.named[full] != nil {
			name = full
		}
		t = p.named[name]
		if t == nil {
			return p.fail(fmt.Errorf("unknown type %s", wire.Quote(name)))
		}
	}
	p.write(`"`, name, `"`)
	return t
}

func (p *parser) parseObject(node map[string]any, namespace string) *shape {
	var t *shape
	switch typeName, _ := node["type"].(string); typeName {
	case "array":
		p.write(`{"type":"array","items":`)
		t = &shape{kind: repeated, parts: []*shape{p.parse(node["items"], namespace)}}
	case "map":
		p.write(`{"type":"map","values":`)
		entry := &shape{kind: sequence, parts: []*shape{primitives["string"], p.parse(node["values"], namespace)}}
		t = &shape{kind: repeated, parts: []*shape{entry}}
	case "record", "error":
		t, namespace = p.define(node, namespace, sequence, `"record","fields":`)
		p.list(node["fields"], func(item any) {
			field, _ := item.(map[string]any)
			name, _ := field["name"].(string)
			p.write(`{"name":"`, name, `","type":`)
			t.parts = append(t.parts, p.parse(field["type"], namespace))
			p.write("}")
		})
	case "enum":
		t, _ = p.define(node, namespace, symbol, `"enum","symbols":`)
		p.list(node["symbols"], func(name any) {
			t.size++
			p.write(`"`, fmt.Sprint(name), `"`)
		})
	case "fixed":
		size, ok := node["size"].(float64)
		if !ok || size < 0 || size > math.MaxInt32 {
			return p.fail(errors.New("a fixed type has no valid size"))
		}
		t, _ = p.define(node, namespace, fixed, `"fixed","size":`+strconv.Itoa(int(size)))
		t.size = uint64(size)
	default:
		return p.refer(typeName, namespace)
	}
	p.write("}")
	return t
}

// define begins a named type, and returns it with its namespace.
func (p *parser) define(node map[string]any, namespace string, k kind, opening string) (*shape, string) {
	name, _ := node["name"].(string)
	if own, ok := node["namespace"].(string); ok {
		namespace = own
	}
	full, t := qualify(name, namespace), &shape{kind: k}
	if name == "" || p.named[full] != nil {
		p.fail(fmt.Errorf("the name %s is empty or defined twice", wire.Quote(full)))
	}
	p.named[full] = t
	p.write(`{"name":"`, full, `","type":`, opening)
	return t, full[:max(strings.LastIndexByte(full, '.'), 0)]
}

func qualify(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}
