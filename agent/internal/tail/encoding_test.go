package tail

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func inUTF16(t *testing.T, test func(r *rig, encode func(string) string)) {
	t.Helper()
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		test(newRig(t, wide), func(text string) string {
			encoded, err := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().String(text)
			require.NoError(t, err)
			return encoded
		})
	}
}

func TestUTF16IsDecodedWhereverWritesAndStopsFall(t *testing.T) {
	inUTF16(t, func(r *rig, encode func(string) string) {
		var got []string
		for i, b := range []byte(encode("\uFEFFone\r\n\u0A0A😀\nthree\n")) {
			r.add("a.log", string([]byte{b}))
			got = append(got, r.read()...)
			if i%5 == 0 {
				r.stop()
			}
		}
		assert.Equal(t, []string{"one", "\u0A0A😀", "three"}, got)
	})
}

func TestUTF16GoesOnAfterATruncationWithNoNewMark(t *testing.T) {
	inUTF16(t, func(r *rig, encode func(string) string) {
		r.write("a.log", encode("\uFEFFone\n"))
		r.read()
		r.write("a.log.1.gz", gzipped(encode("\uFEFFone\ntwo\n")))
		r.write("a.log", encode("three\n"))
		assert.ElementsMatch(t, []string{"two", "three"}, r.read())
	})
}

func TestSkipToEndFindsALineInUTF16(t *testing.T) {
	inUTF16(t, func(r *rig, encode func(string) string) {
		r.opts.SkipToEnd = true
		r.write("a.log", encode("\uFEFFold\n\u0A0Aun"))
		r.read()
		r.add("a.log", encode("finished\n"))
		assert.Equal(t, []string{"\u0A0Aunfinished"}, r.read())
	})
}

func TestFlumesPositionInsideAUnitOfUTF16IsMovedOn(t *testing.T) {
	r := newRig(t, narrow)
	r.write("a.log", "\xFF\xFEa\x00\n\x00b\x00\n\x00")
	r.write("positions.json", r.flumeEntry(5))
	assert.Equal(t, []string{"b"}, r.read())
}
