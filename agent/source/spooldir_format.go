package source

import (
	"unicode/utf8"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/charset"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/agent/internal/spool"
	"example.com/millrace/config"
)

const (
	spooldirBlobSize = 100_000_000
	spooldirMaxSize  = 1 << 30 // of an event

	keySpooldirLength = "deserializer.maxLineLength"
	keySpooldirOutput = "deserializer.outputCharset"
	keySpooldirBlob   = "deserializer.maxBlobLength"
	keySpooldirSchema = "deserializer.schemaType"
)

// spooldirFormat holds the keys that say how a file is split into events.
type spooldirFormat struct {
	deserializer string
	lines        spool.Lines
	oldLength    int
	blobs        spool.Blobs
	schemaType   string
}

func (f *spooldirFormat) keys() []config.Key {
	return []config.Key{
		config.Enum(&f.deserializer, "deserializer", "What becomes one event: a line, a whole file, or a record of an Avro container.",
			config.Choice("LINE", "org.apache.flume.serialization.LineDeserializer$Builder"),
			config.Choice("BLOB", "org.apache.flume.sink.solr.morphline.BlobDeserializer$Builder"),
			config.Choice("AVRO", "org.apache.flume.serialization.AvroEventDeserializer$Builder")).Default("LINE"),
		charset.Key(&f.lines.Input, "inputCharset", "For LINE, the character set of the files. A byte order mark overrides it."),
		config.Enum(&f.lines.Policy, "decodeErrorPolicy", "For LINE, what happens to bytes that are invalid in `inputCharset`: FAIL skips the rest of the "+
			"file, REPLACE writes U+FFFD, and IGNORE drops them. If unset, UTF-8 is not checked, and other character sets use REPLACE.",
			config.Choice(spool.Fail), config.Choice(spool.Replace), config.Choice(spool.Ignore)),
		config.Int(&f.lines.MaxLength, keySpooldirLength, "For LINE, the maximum number of characters in an event. A longer line is split, and its pieces "+
			"are numbered in the header `"+lines.SplitHeader+"`. If unset, the limit is 8 MiB.").Min(1),
		config.Int(&f.oldLength, "bufferMaxLineLength", "The old name of `"+keySpooldirLength+"`. As in Flume, it wins if both are set.").Min(1),
		charset.Key(&f.lines.Output, keySpooldirOutput, "For LINE, the character set of the bodies."),
		config.Size(&f.blobs.MaxSize, keySpooldirBlob, "For BLOB, the maximum size of an event. A larger file is split into numbered pieces.").
			Default(spooldirBlobSize).Min(1),
		config.Enum(&f.schemaType, keySpooldirSchema, "For AVRO, whether events get the header `flume.avro.schema.hash` or `flume.avro.schema.literal`.",
			config.Choice("HASH"), config.Choice("LITERAL")).Default("HASH"),
	}
}

func (f *spooldirFormat) build(setup *component.Setup) spool.Format {
	if f.oldLength > 0 {
		setup.Warn("bufferMaxLineLength", "is the old name of "+keySpooldirLength)
	}
	for _, key := range []struct {
		name, deserializer string
		isSet              bool
	}{
		{"inputCharset", "LINE", f.lines.Input != nil},
		{"decodeErrorPolicy", "LINE", f.lines.Policy != ""},
		{keySpooldirLength, "LINE", f.lines.MaxLength > 0},
		{keySpooldirOutput, "LINE", f.lines.Output != nil},
		{keySpooldirBlob, "BLOB", f.blobs.MaxSize != spooldirBlobSize},
		{keySpooldirSchema, "AVRO", f.schemaType != "HASH"},
	} {
		if key.isSet && key.deserializer != f.deserializer {
			setup.Warn(key.name, "has no effect unless the deserializer is "+key.deserializer)
		}
	}

	switch f.deserializer {
	case "BLOB":
		return spool.Blobs{MaxSize: min(f.blobs.MaxSize, spooldirMaxSize)}
	case "AVRO":
		return spool.Avro{Literal: f.schemaType == "LITERAL"}
	}
	if f.oldLength > 0 {
		f.lines.MaxLength = f.oldLength
	}
	f.lines.MaxSize = max(lines.MaxSize, min(f.lines.MaxLength, spooldirMaxSize/utf8.UTFMax)*utf8.UTFMax)
	return f.lines
}
