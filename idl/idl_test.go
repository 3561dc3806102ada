package idl_test

import (
	"testing"

	"github.com/hamba/avro/v2"
	"github.com/stretchr/testify/require"

	"example.com/millrace/idl"
)

// Package avro's tests hold the codec equal to these schemas.
func TestAvroProtocolHasTheNamesThatFlumeExpects(t *testing.T) {
	protocol, err := avro.ParseProtocol(idl.AvroProtocol())
	require.NoError(t, err)
	require.Equal(t, "org.apache.flume.source.avro.AvroSourceProtocol", protocol.FullName())

	for message, parameter := range map[string]string{"append": "event", "appendBatch": "events"} {
		fields := protocol.Message(message).Request().Fields()
		require.Len(t, fields, 1)
		require.Equal(t, parameter, fields[0].Name())
	}
	status := named(protocol.Message("append").Response()).(*avro.EnumSchema)
	require.Equal(t, []string{"OK", "FAILED", "UNKNOWN"}, status.Symbols())
	require.Equal(t, "AvroFlumeEvent", named(protocol.Message("append").Request().Fields()[0].Type()).Name())
}

// named follows a reference, which only some versions of the library leave in place.
func named(schema avro.Schema) avro.NamedSchema {
	if reference, ok := schema.(*avro.RefSchema); ok {
		schema = reference.Schema()
	}
	return schema.(avro.NamedSchema)
}
