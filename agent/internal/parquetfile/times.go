package parquetfile

import (
	"encoding/binary"
	"errors"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"

	"example.com/millrace/agent/internal/javatime"
)

// epochScales has the digits from each unit to microseconds.
var epochScales = map[string]int{"millis": 3, "seconds": 6}

// timestampType stores microseconds since 1970, which is the finest unit that Spark and
// Iceberg read. With no format it takes milliseconds or RFC 3339.
func timestampType(format string, zone *time.Location) (columnType, error) {
	if format == "" {
		either, _ := timestampType("millis", zone) // only a pattern can be wrong
		rfc3339, _ := timestampType("rfc3339", zone)
		millis := either.parse
		either.parse = func(dst []byte, text string) ([]byte, error) {
			if strings.Contains(text, ":") {
				return rfc3339.parse(dst, text)
			}
			return millis(dst, text)
		}
		return either, nil
	}
	read, err := javatime.ParserOf(format)
	scale, isNumber := epochScales[strings.ToLower(format)]
	parse := func(dst []byte, text string) ([]byte, error) {
		t, err := read(text, zone)
		if err != nil {
			return nil, err
		}
		micros := t.UnixMicro()
		if isNumber { // read drops the part of a millisecond
			micros, err = parseScaled(text, scale)
		}
		if errors.Is(err, errFraction) || !isNumber && t.Nanosecond()%int(time.Microsecond) != 0 {
			err = errRounded
		}
		return binary.LittleEndian.AppendUint64(dst, uint64(micros)), err
	}
	return columnType{"timestamp", parquet.Timestamp(parquet.Microsecond), jsonString | jsonNumber, parse}, err
}
