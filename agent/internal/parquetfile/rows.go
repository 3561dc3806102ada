package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/agent/internal/jsonscan"
	"example.com/millrace/event"
)

// A row is its length in four bytes, and then a cell for each column. A cell is a uvarint,
// which is 0 for null and otherwise one more than the length of the value that follows.
// The value of the headers is a cell for each name and each value.
const (
	rowLengthSize = 4
	nullCell      = 0
	// maxEventSize keeps a page within the 32 bits that Parquet has for its size.
	maxEventSize = 256 << 20
)

func appendCell[T string | []byte](dst []byte, value T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))+1), value...)
}

// cutCell returns a nil value for null.
func cutCell(cells []byte) (value, rest []byte) {
	length, n := binary.Uvarint(cells)
	if length == nullCell {
		return nil, cells[n:]
	}
	end := n + int(length) - 1
	return cells[n:end], cells[end:]
}

// An encoder holds nothing between events.
type encoder struct {
	format *Format
	w      io.Writer
}

func (c encoder) Encode(e *event.Event) error {
	m := c.format.rowMakers.Get().(*rowMaker)
	defer c.format.rowMakers.Put(m)
	if err := m.makeRow(e); err != nil {
		return fmt.Errorf("%w: %w", component.ErrUnfit, err)
	}
	_, err := c.w.Write(m.row)
	return err
}

func (encoder) Flush() error { return nil }

// A rowMaker has the memory for making one row at a time.
type rowMaker struct {
	*Format
	row, value, unquoted []byte
	spans                []jsonscan.Span
	// stored has, by slot, the text of each field that a column holds exactly.
	stored []string
}

// asString is for text that is not kept, and does not change while it is in use.
func asString(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

func (m *rowMaker) makeRow(e *event.Event) error {
	if e.Size() > maxEventSize {
		return fmt.Errorf("the event has %d bytes, and the limit for Parquet is %d", e.Size(), maxEventSize)
	}
	var object string
	if m.parsesJSON {
		object = strings.TrimPrefix(asString(e.Body), "\uFEFF")
		if err := m.findFields(object); err != nil {
			return fmt.Errorf("the body is not a JSON object: %w; to store such bodies, set %s.NAME.from = body, and remove the columns that read JSON fields", err, keyColumns)
		}
	}
	m.row = append(m.row[:0], make([]byte, rowLengthSize)...)
	for i := range m.columns {
		c := &m.columns[i]
		isSet, err := m.readValue(c, e, object)
		switch {
		case err != nil:
			return fmt.Errorf("column %s (%s): %w", c.name, c.typeName, err)
		case isSet:
			m.row = appendCell(m.row, m.value)
		default:
			m.row = append(m.row, nullCell)
		}
	}
	binary.LittleEndian.PutUint32(m.row, uint32(len(m.row)-rowLengthSize))
	return nil
}

func (m *rowMaker) findFields(object string) (err error) {
	if !utf8.ValidString(object) {
		return errors.New("it is not UTF-8")
	}
	m.spans, err = m.paths.Find(m.spans, object)
	if err != nil {
		return err
	}
	if object[m.spans[0].Start] != '{' {
		return errors.New("it is JSON of another type, such as an array")
	}
	m.stored = slices.Grow(m.stored[:0], len(m.spans))[:len(m.spans)]
	clear(m.stored)
	return nil
}

// readValue sets m.value, unless the value is null.
func (m *rowMaker) readValue(c *column, e *event.Event, object string) (isSet bool, err error) {
	m.value = m.value[:0]
	switch c.source {
	case fromField:
		return m.readField(c, m.spans[c.slot].In(object))
	case fromHeader:
		text, ok := e.Headers.Get(c.key)
		if !ok {
			return false, nil
		}
		m.value, err = c.parse(m.value, text)
		if errors.Is(err, errRounded) {
			err = nil // the column of headers keeps all the digits
		}
	case fromBody:
		m.value, err = c.parse(m.value, asString(e.Body))
	case fromOtherFields:
		if root := m.spans[0].In(object); len(root) != m.storedLength() {
			m.value = m.appendOtherFields(m.value, m.paths.Root(), root)
		}
		return len(m.value) > 0, nil
	case fromAllHeaders:
		for _, h := range e.Headers {
			if !utf8.ValidString(h.Key) || !utf8.ValidString(h.Value) {
				return false, errors.New("a header is not UTF-8; remove it with an interceptor, or set " + keyHeadersColumn + " = " + noColumn)
			}
			m.value = appendCell(appendCell(m.value, h.Key), h.Value)
		}
	}
	return true, err
}

func (m *rowMaker) readField(c *column, field string) (isSet bool, err error) {
	if field == "" || field == "null" {
		m.stored[c.slot] = field
		return false, nil
	}
	text := field
	switch kind, kindName := kindOf(field); {
	case c.accepts == 0:
	case c.accepts&kind == 0:
		return false, errors.New("the field is " + kindName)
	case kind == jsonString:
		text, err = m.unquote(field)
		if err != nil {
			return false, err
		}
	}
	m.value, err = c.parse(m.value, text)
	if err == nil {
		m.stored[c.slot] = field
	} else if errors.Is(err, errRounded) {
		err = nil // the field is not stored, so the extra column keeps all its digits
	}
	return true, err
}

// unquote fails for half of a surrogate pair, which [jsonscan.Unquote] would replace.
func (m *rowMaker) unquote(quoted string) (string, error) {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], nil
	}
	m.unquoted = append(m.unquoted[:0], quoted...)
	s := jsonscan.Strict(m.unquoted)
	text := s.String("a string")
	return asString(text), s.Err()
}

// appendOtherFields appends an object with the members of object that no column holds, or
// nothing if there are none. path is the object's own.
func (m *rowMaker) appendOtherFields(dst []byte, path *jsonscan.Path, object string) []byte {
	separator := byte('{')
	for name, value := range jsonscan.Members(object) {
		child := path.Child(name)
		if child != nil && m.stored[child.Slot] == value { // another value is that of a repeated name
			continue
		}
		before := len(dst)
		dst = append(eventjson.AppendString(append(dst, separator), name), ':')
		if child != nil && value[0] == '{' && hasMembers(value) {
			rest := m.appendOtherFields(dst, child, value)
			if len(rest) == len(dst) {
				dst = rest[:before]
				continue
			}
			dst = rest
		} else {
			dst = append(dst, value...)
		}
		separator = ','
	}
	if separator == '{' {
		return dst
	}
	return append(dst, '}')
}

func hasMembers(object string) bool { return strings.IndexByte(object, '"') >= 0 }

// storedLength returns the length that the body has if it is compact, and each of its
// members is in a column. That is usual, and saves reading the body a second time.
func (m *rowMaker) storedLength() int {
	length := len("{")
	for _, child := range m.paths.Root().Children {
		if value := m.stored[child.Slot]; value != "" {
			length += len(child.Name) + len(`"":,`) + len(value)
		}
	}
	return length
}
