package wiretest

import (
	"bytes"
	"context"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/hamba/avro/v2"
	"github.com/stretchr/testify/require"

	"example.com/millrace/idl"
	"example.com/millrace/thriftgen"
)

// This file reads answers with hamba/avro and thriftgen, and none of our codecs.

// An Answer is what a server said to one call.
type Answer struct {
	Match    string // of the Avro handshake, if there is one
	Protocol string // the text that came with it
	Status   string
	Error    string // in place of a status
}

// AvroProtocol is our protocol, as hamba/avro understands it.
var AvroProtocol = avro.MustParseProtocol(idl.AvroProtocol())

// AvroMetadata is the schema of the map that begins each call and answer.
var AvroMetadata = avro.MustParse(`{"type": "map", "values": "bytes"}`)

// AvroAnswer decodes all of an answer. That to a ping ends after its handshake.
func AvroAnswer(t require.TestingT, message []byte, hasHandshake bool) (answer Answer) {
	in := bytes.NewReader(message)
	r := avro.NewReader(in, 1) // so that in shows what is unread
	var metadata map[string][]byte
	if hasHandshake {
		answer.Match = []string{"BOTH", "CLIENT", "NONE"}[r.ReadLong()]
		if r.ReadLong() == 1 {
			answer.Protocol = r.ReadString()
		}
		if r.ReadLong() == 1 {
			r.Read(make([]byte, 16))
		}
		if r.ReadLong() == 1 {
			r.ReadVal(AvroMetadata, &metadata)
		}
	}
	if in.Len() > 0 {
		r.ReadVal(AvroMetadata, &metadata)
		if r.ReadBool() {
			require.Zero(t, r.ReadLong(), "the branch of the error")
			answer.Error = r.ReadString()
		} else {
			r.ReadVal(AvroProtocol.Message("append").Response(), &answer.Status)
		}
	}
	require.NoError(t, r.Error)
	require.Zero(t, in.Len(), "bytes after the answer")
	return answer
}

// ThriftProtocol returns the library's protocol over transport.
func ThriftProtocol(compact bool, transport thrift.TTransport) thrift.TProtocol {
	if compact {
		return thrift.NewTCompactProtocolConf(transport, nil)
	}
	return thrift.NewTBinaryProtocolConf(transport, nil)
}

// ThriftAnswer decodes an answer, and returns its sequence number too.
func ThriftAnswer(t require.TestingT, compact bool, message []byte) (Answer, int32) {
	ctx, in := context.Background(), ThriftProtocol(compact, &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(message)})
	_, kind, sequence, err := in.ReadMessageBegin(ctx)
	require.NoError(t, err)
	if kind == thrift.EXCEPTION {
		exception := thrift.NewTApplicationException(0, "")
		require.NoError(t, exception.Read(ctx, in))
		return Answer{Error: exception.Error()}, sequence
	}
	require.Equal(t, thrift.REPLY, kind)
	var result thriftgen.ThriftSourceProtocolAppendBatchResult
	require.NoError(t, result.Read(ctx, in))
	require.True(t, result.IsSetSuccess())
	return Answer{Status: result.GetSuccess().String()}, sequence
}
