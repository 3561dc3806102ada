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

// This file reads responses with hamba/avro and thriftgen, and none of our codecs.

// A Response is a server's decoded response to one call.
type Response struct {
	Match    string // of the Avro handshake, if there is one
	Protocol string // the text that came with it
	Status   string
	Error    string // in place of a status
}

// AvroProtocol is our protocol, as hamba/avro understands it.
var AvroProtocol = avro.MustParseProtocol(idl.AvroProtocol())

// AvroMetadata is the schema of the map that begins each call and response.
var AvroMetadata = avro.MustParse(`{"type": "map", "values": "bytes"}`)

// AvroResponse decodes all of a response. The response to a ping ends after its handshake.
func AvroResponse(t require.TestingT, message []byte, hasHandshake bool) (response Response) {
	in := bytes.NewReader(message)
	r := avro.NewReader(in, 1) // so that in shows what is unread
	var metadata map[string][]byte
	if hasHandshake {
		response.Match = []string{"BOTH", "CLIENT", "NONE"}[r.ReadLong()]
		if r.ReadLong() == 1 {
			response.Protocol = r.ReadString()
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
			response.Error = r.ReadString()
		} else {
			r.ReadVal(AvroProtocol.Message("append").Response(), &response.Status)
		}
	}
	require.NoError(t, r.Error)
	require.Zero(t, in.Len(), "bytes after the response")
	return response
}

// ThriftProtocol returns the library's protocol over transport.
func ThriftProtocol(compact bool, transport thrift.TTransport) thrift.TProtocol {
	if compact {
		return thrift.NewTCompactProtocolConf(transport, nil)
	}
	return thrift.NewTBinaryProtocolConf(transport, nil)
}

// ThriftResponse decodes a response, and returns its sequence number too.
func ThriftResponse(t require.TestingT, compact bool, message []byte) (Response, int32) {
	ctx, in := context.Background(), ThriftProtocol(compact, &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(message)})
	_, kind, sequence, err := in.ReadMessageBegin(ctx)
	require.NoError(t, err)
	if kind == thrift.EXCEPTION {
		exception := thrift.NewTApplicationException(0, "")
		require.NoError(t, exception.Read(ctx, in))
		return Response{Error: exception.Error()}, sequence
	}
	require.Equal(t, thrift.REPLY, kind)
	var result thriftgen.ThriftSourceProtocolAppendBatchResult
	require.NoError(t, result.Read(ctx, in))
	require.True(t, result.IsSetSuccess())
	return Response{Status: result.GetSuccess().String()}, sequence
}
