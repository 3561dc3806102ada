package hadoopfile

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

func TestAQuietSequenceFileTakesNoBufferOfABusyOne(t *testing.T) {
	codec, err := FindCodec("snappy")
	require.NoError(t, err)
	write := func(size int) *blockEncoder {
		encoder, err := SequenceFile(codec, false).NewEncoder(io.Discard)
		require.NoError(t, err)
		require.NoError(t, encoder.Encode(&event.Event{Body: bytes.Repeat([]byte("x"), size)}))
		return encoder.(*blockEncoder)
	}
	for range 10 {
		write(blockSize)
		for _, part := range write(100).parts {
			require.Less(t, part.data.Cap(), 1000)
		}
	}
}
