package parquetfile

import (
	"encoding/binary"
	"errors"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"

	"example.com/millrace/agent/internal/javatime"
)

// A timeReader returns microseconds since 1970, which is the finest unit that Spark and
// Iceberg read. With errRounded it returns them too.
type timeReader func(text string) (int64, error)

func timestampType(read timeReader) columnType {
	parse := func(dst []byte, text string) ([]byte, error) {
		micros, err := read(text)
		return binary.LittleEndian.AppendUint64(dst, uint64(micros)), err
	}
	return columnType{"timestamp", parquet.Timestamp(parquet.Microsecond), jsonString | jsonNumber, parse}
}

// epochScales has the digits from each unit to microseconds.
var epochScales = map[string]int{"millis": 3, "seconds": 6}

// exactReader keeps the part of a millisecond that read drops from a number.
func exactReader(read javatime.Parser, format string, zone *time.Location) timeReader {
	scale, isNumber := epochScales[strings.ToLower(format)]
	return func(text string) (int64, error) {
		t, err := read(text, zone)
		switch {
		case err != nil:
			return 0, err
		case isNumber:
			micros, err := parseScaled(text, scale)
			if errors.Is(err, errFraction) {
				err = errRounded
			}
			return micros, err
		case t.Nanosecond()%int(time.Microsecond) != 0:
			return t.UnixMicro(), errRounded
		}
		return t.UnixMicro(), nil
	}
}

func namedReader(format string, zone *time.Location) timeReader {
	read, _ := javatime.ParserOf(format) // only a pattern can be wrong
	return exactReader(read, format, zone)
}

func epochMillis(zone *time.Location) timeReader { return namedReader("millis", zone) }

func millisOrRFC3339(zone *time.Location) timeReader {
	millis, rfc3339 := epochMillis(zone), namedReader("rfc3339", zone)
	return func(text string) (int64, error) {
		if strings.Contains(text, ":") {
			return rfc3339(text)
		}
		return millis(text)
	}
}
