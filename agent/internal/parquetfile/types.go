package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"example.com/millrace/agent/internal/jsonscan"
)

// A jsonKind is a set of the kinds of JSON values.
type jsonKind uint8

const (
	jsonString jsonKind = 1 << iota
	jsonNumber
	jsonBoolean
	jsonContainer
)

func kindOf(value string) (kind jsonKind, name string) {
	switch value[0] {
	case '"':
		return jsonString, "a string"
	case 't', 'f':
		return jsonBoolean, "a boolean"
	case '{':
		return jsonContainer, "an object"
	case '[':
		return jsonContainer, "an array"
	}
	return jsonNumber, "a number"
}

// A columnType says how values are checked and stored.
type columnType struct {
	typeName string
	node     parquet.Node
	// accepts has the kinds of field that fit. Zero means any, as it is written.
	accepts jsonKind
	// parse appends the value that text spells, in Parquet's plain encoding. Its errors are
	// logged, so they do not quote text. With errRounded it has appended a value too.
	parse func(dst []byte, text string) ([]byte, error)
}

var errRounded = errors.New("the time is more precise than a microsecond")

// maxPrecision is the number of decimal digits that fit in 64 bits.
const maxPrecision = 18

// parseType knows every type that needs no further key.
func parseType(name string) (columnType, error) {
	name = strings.ToLower(strings.Join(strings.Fields(name), ""))
	switch name {
	case "string":
		return stringType(), nil
	case "binary":
		return columnType{name, withShortBounds(parquet.Leaf(parquet.ByteArrayType)), jsonString, appendBytes}, nil
	case "json":
		return jsonType(), nil
	case "boolean":
		return columnType{name, parquet.Leaf(parquet.BooleanType), jsonBoolean, appendBoolean}, nil
	case "int":
		return columnType{name, parquet.Int(32), jsonNumber, scaledWithin(0, math.MinInt32, math.MaxInt32)}, nil
	case "long", "bigint":
		return columnType{name, parquet.Int(64), jsonNumber, scaledWithin(0, math.MinInt64, math.MaxInt64)}, nil
	case "double":
		return columnType{name, parquet.Leaf(parquet.DoubleType), jsonNumber, appendDouble}, nil
	}
	var precision, scale uint8
	if _, err := fmt.Sscanf(name, "decimal(%d,%d)", &precision, &scale); err != nil {
		return columnType{}, fmt.Errorf("the type %s is not supported; use string, boolean, int, long, double, decimal(P,S), timestamp, json or binary", name)
	}
	if precision == 0 || precision > maxPrecision || scale > precision {
		return columnType{}, fmt.Errorf("in decimal(P,S), the precision P must be from 1 to %d, and the scale S at most P", maxPrecision)
	}
	largest, physical := int64(math.Pow10(int(precision)))-1, parquet.Int64Type
	if largest <= math.MaxInt32 {
		physical = parquet.Int32Type
	}
	// APIs often quote amounts, to keep them from becoming floating point.
	return columnType{name, parquet.Decimal(int(scale), int(precision), physical), jsonNumber | jsonString,
		scaledWithin(int(scale), -largest, largest)}, nil
}

func stringType() columnType {
	return columnType{"string", parquet.Encoded(withShortBounds(parquet.String()), &parquet.RLEDictionary), jsonString, appendString}
}

func jsonType() columnType { return columnType{"json", withShortBounds(parquet.JSON()), 0, appendJSON} }

func mapType() columnType {
	text := stringType().node
	return columnType{typeName: "map", node: parquet.Map(text, text)}
}

func appendBytes(dst []byte, text string) ([]byte, error) { return append(dst, text...), nil }

var errNotUTF8 = errors.New("the text is not UTF-8; convert it at the source, or store it in a binary column")

func appendString(dst []byte, text string) ([]byte, error) {
	if !utf8.ValidString(text) {
		return nil, errNotUTF8
	}
	return append(dst, text...), nil
}

func appendJSON(dst []byte, text string) ([]byte, error) {
	if err := jsonscan.Check(text); err != nil {
		return nil, err
	}
	return appendString(dst, text)
}

func appendBoolean(dst []byte, text string) ([]byte, error) {
	switch {
	case strings.EqualFold(text, "true"):
		return append(dst, 1), nil
	case strings.EqualFold(text, "false"):
		return append(dst, 0), nil
	}
	return nil, errors.New("the value is neither true nor false")
}

var (
	errNotNumber = errors.New("the value is not a number")
	errRange     = errors.New("the number is out of range")
	errFraction  = errors.New("the number has too many digits after the point")
)

// scaledWithin stores a number in 32 bits if most fits in them, and otherwise in 64.
func scaledWithin(scale int, least, most int64) func([]byte, string) ([]byte, error) {
	return func(dst []byte, text string) ([]byte, error) {
		n, err := parseScaled(text, scale)
		if err == nil && (n < least || n > most) {
			err = errRange
		}
		if most <= math.MaxInt32 {
			return binary.LittleEndian.AppendUint32(dst, uint32(n)), err
		}
		return binary.LittleEndian.AppendUint64(dst, uint64(n)), err
	}
}

// parseScaled returns a decimal number times ten to the power of scale. With errFraction
// it returns the whole part of that.
func parseScaled(text string, scale int) (int64, error) {
	unsigned, negative := strings.CutPrefix(text, "-")
	whole, rest := cutDigits(unsigned)
	var fraction string
	if strings.HasPrefix(rest, ".") {
		fraction, rest = cutDigits(rest[1:])
	}
	if whole == "" {
		return 0, errNotNumber
	}
	if rest != "" {
		exponent, err := strconv.ParseInt(rest[1:], 10, 16)
		if err != nil || rest[0] != 'e' && rest[0] != 'E' {
			return 0, errNotNumber
		}
		scale += int(exponent)
	}

	const limit = 1 << 63
	var n uint64
	var err error
	point, digits := len(whole)+scale, len(whole)+len(fraction)
	for i := 0; i < digits || i < point && n > 0; i++ {
		var digit uint64
		if i < len(whole) {
			digit = uint64(whole[i] - '0')
		} else if i < digits {
			digit = uint64(fraction[i-len(whole)] - '0')
		}
		switch {
		case i < point && n > limit/10:
			return 0, errRange
		case i < point:
			n = n*10 + digit
		case digit != 0:
			err = errFraction
		}
	}
	switch {
	case n > limit || n == limit && !negative:
		return 0, errRange
	case negative:
		return -int64(n), err
	}
	return int64(n), err
}

func cutDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

// appendDouble takes the nearest double to a fraction, which is what its sender had. It
// refuses to change a whole number, which may be an ID.
func appendDouble(dst []byte, text string) ([]byte, error) {
	n, err := strconv.ParseFloat(text, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return nil, errRange
	case err != nil || math.IsNaN(n) || math.IsInf(n, 0):
		return nil, errNotNumber
	case math.Abs(n) >= 1<<53 && !strings.ContainsAny(text, ".eE") &&
		text != strconv.FormatFloat(n, 'f', 0, 64) && text != strconv.FormatFloat(n, 'f', -1, 64):
		return nil, errors.New("a double cannot hold every digit of the number")
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(n)), nil
}
