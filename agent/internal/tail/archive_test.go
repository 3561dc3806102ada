package tail

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz/lzma"

	"example.com/millrace/agent/internal/compress"
)

func packed(t *testing.T, extension, text string) string {
	t.Helper()
	var buf bytes.Buffer
	var err error
	switch extension {
	case ".lz4":
		w := lz4.NewWriter(&buf)
		_, err = io.WriteString(w, text)
		require.NoError(t, w.Close())
	case ".zip":
		w := zip.NewWriter(&buf)
		member, _ := w.Create("app.log") // a buffer cannot fail
		_, err = io.WriteString(member, text)
		require.NoError(t, w.Close())
	default:
		codecs := map[string]compress.Func{".gz": compress.Gzip, ".bz2": compress.Bzip2, ".xz": compress.XZ, ".zst": compress.Zstandard}
		err = codecs[extension](&buf, []byte(text))
	}
	require.NoError(t, err)
	return buf.String()
}

func TestAnArchiveGivesOnlyTheLinesThatWereNeverRead(t *testing.T) {
	for _, extension := range archiveExtensions {
		t.Run(extension, func(t *testing.T) {
			rotations(t, func(r *rig, pause func()) {
				r.write("app.log", text(0, 2000))
				r.read()
				pause()
				r.write("app.log.1"+extension, packed(t, extension, text(0, 9000)))
				r.write("app.log", "")
				require.Equal(r, numbered(2000, 9000), r.read())
				pause()
				r.rename("app.log.1"+extension, "app.log.2"+extension)
				require.Empty(r, r.read())
				assert.Empty(r, r.losses())
			})
		})
	}
}

func TestTheArchiveOfAFileThatWasReadIsNot(t *testing.T) {
	rotations(t, func(r *rig, pause func()) {
		r.write("app.log", text(0, 200))
		r.read()
		r.rename("app.log", "app.log.1")
		r.write("app.log", "")
		r.read()
		r.pass(time.Hour)
		pause()
		whole := gzipped(text(0, 200))
		for _, part := range []string{whole[:1], whole[1:100], whole[100:]} {
			r.add("app.log.2.gz", part)
			require.Empty(r, r.read())
			r.pass(inspectionDelay)
		}
		require.Empty(r, r.read())
		r.remove("app.log.1")
		require.Empty(r, r.read())
		r.pass(keepUnmounted)
		require.Empty(r, r.read())
		assert.Empty(r, r.losses())
	})
}

func TestAStopInsideAnArchiveResumesThere(t *testing.T) {
	r := newRig(t, wide)
	r.write("a.log.gz", gzipped(text(0, 30000)))
	r.write("b.log.gz", gzipped(text(30000, 60000)))
	r.look()
	for range 4 {
		r.turn()
	}
	require.NotEmpty(t, r.got)
	r.stop()
	require.Equal(t, numbered(0, 60000), sorted(r.read()))
}

func TestADamagedArchiveIsReadAsFarAsItGoes(t *testing.T) {
	r := newRig(t, wide)
	whole := gzipped(text(0, 200))
	r.write("a.log.gz", whole[:len(whole)-4])
	require.Empty(t, r.read(), "it may be being written")
	r.pass(copyTimeout)
	require.Equal(t, numbered(0, 200), r.read())
	assert.Contains(t, r.losses(), lossDamaged)
}

func TestAnXZDictionaryOverTheLimitIsNotAllocated(t *testing.T) {
	// The block header has 8 bytes, with the dictionary's size in the fifth, and then their CRC.
	const header, size256MiB = 12, 32
	archive := []byte(packed(t, ".xz", "one\n"))
	archive[header+4] = size256MiB
	binary.LittleEndian.PutUint32(archive[header+8:], crc32.ChecksumIEEE(archive[header:header+8]))
	r := newRig(t, wide)
	r.write("a.log.xz", string(archive))
	require.Empty(t, r.read())
	var tooLarge *lzma.ErrDictSize
	require.ErrorAs(t, r.t.byPath[r.path("a.log.xz")].archive.damage, &tooLarge)
	r.pass(copyTimeout)
	assert.Contains(t, r.losses(), lossDamaged)
}

func TestATarFileIsReportedAndNotRead(t *testing.T) {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	require.NoError(t, w.WriteHeader(&tar.Header{Name: "a\nb"}))
	require.NoError(t, w.Close())
	r := newRig(t, wide)
	r.write("a.log.tar.gz", gzipped(buf.String()))
	require.Empty(t, r.read())
	assert.Equal(t, []string{"unreadable_files"}, r.conditions())
}

func FuzzADecompressorReadsAsAReaderAtDoes(f *testing.F) {
	f.Add([]byte(text(0, 300)), uint8(100), []byte{0, 200, 3, 255, 7, 7})
	f.Fuzz(func(t *testing.T, text []byte, copies uint8, offsets []byte) {
		text = bytes.Repeat(text, int(copies))
		packed := strings.NewReader(gzipped(string(text)))
		u := decompressor{archive: &archive{format: formatOf([]byte(gzipped(""))), size: packed.Size()}}
		u.use(t.Context(), packed)
		for _, step := range offsets {
			offset := int64(step) * int64(len(text)) / 250
			want, got := make([]byte, 3000), make([]byte, 3000)
			wantN, wantErr := bytes.NewReader(text).ReadAt(want, offset)
			n, err := u.ReadAt(got, offset)
			require.Equal(t, wantErr, err)
			require.Equal(t, want[:wantN], got[:n])
		}
	})
}

func TestAnUnfinishedArchiveMayBeWrittenAgain(t *testing.T) {
	r := newRig(t, wide)
	whole := gzipped(text(0, 200))
	r.write("a.log.gz", whole[:100])
	require.Empty(t, r.read())
	r.write("a.log.gz", "")
	require.Empty(t, r.read())
	r.add("a.log.gz", whole)
	require.Equal(t, numbered(0, 200), r.read())
	assert.Empty(t, r.losses())
}

func TestADamagedArchiveOfAFollowedFileIsCounted(t *testing.T) {
	r := newRig(t, narrow)
	r.write("app.log", text(0, 200))
	r.read()
	r.stop()
	whole := gzipped(text(0, 20000))
	r.write("app.log.1.gz", whole[:len(whole)/2])
	r.write("app.log", "")
	require.Empty(t, r.read())
	r.pass(copyTimeout)
	require.Contains(t, r.read(), "line 000200")
	assert.Contains(t, r.losses(), lossDamaged)
}
