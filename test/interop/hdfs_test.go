//go:build interop

package interop_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/colinmarc/hdfs/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/hadoop"
	"example.com/millrace/avro"
	"example.com/millrace/event"
)

func TestHDFSFormats(t *testing.T) {
	cluster, err := hadoop.Start(t.Context(), t.TempDir(), hadoop.Options{})
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	millrace := buildMillrace(t)
	s := formatSite{cluster, func(conf string, defines []string) (anyAgent, error) {
		return millrace.Launch(conf, append(defines, agentproc.Monitored()...)...)
	}}
	t.Run("JavaReadsWhatWeWrite", s.javaReadsWhatWeWrite)
	t.Run("SmallCommitsAreRecompressed", s.smallCommitsAreRecompressed)
	t.Run("ParquetIsReadByDuckDBAndPyArrow", s.parquetIsReadBack)
	t.Run("AvroSchemasAreReadFromTheCluster", s.avroSchemasAreReadFromTheCluster)
	t.Run("BothAgentsWriteTheSameFiles", s.bothAgentsWriteTheSameFiles)
}

// A formatSite is a cluster, and our agent to write to it.
type formatSite struct {
	*hadoop.Cluster
	ours launcher
}

// A fileFormat is an HDFS sink's keys, and what its file must then be.
type fileFormat struct {
	keys      map[string]string
	extension string
	// toEvent, if set, turns a sample into an event that the format takes.
	toEvent func(event.Event) event.Event
	check   func(t *testing.T, path string, sent []event.Event)
}

const avroRecordBuilder = "org.apache.flume.sink.hdfs.AvroEventSerializer$Builder"

var hadoopCodecs = map[string]struct{ class, extension string }{
	"gzip": {"GzipCodec", ".gz"}, "default": {"DefaultCodec", ".deflate"}, "deflate": {"DeflateCodec", ".deflate"},
	"bzip2": {"BZip2Codec", ".bz2"}, "snappy": {"SnappyCodec", ".snappy"}, "lz4": {"Lz4Codec", ".lz4"},
	"zstandard": {"ZStandardCodec", ".zst"}, "": {},
}

func (s formatSite) fileFormats() map[string]fileFormat {
	formats := map[string]fileFormat{}
	for codec, want := range hadoopCodecs {
		add := func(name string, f fileFormat) {
			if f.extension = want.extension; codec != "" {
				f.keys["hdfs.codeC"], name = codec, name+"-"+codec
			}
			formats[name] = f
		}
		stream := func(serializer string) map[string]string {
			return map[string]string{"hdfs.fileType": streamType(codec), "serializer": serializer}
		}
		add("text", fileFormat{keys: stream("text"), check: s.holdsLines(false)})
		if codec == "" || codec == "gzip" {
			add("headers", fileFormat{keys: stream("header_and_text"), check: s.holdsLines(true)})
			add("avro-stream", fileFormat{keys: stream("avro_event"), check: s.holdsAvro("null", asAvroEvent)})
		}
		if codec == "zstandard" {
			continue // without its native library, Hadoop cannot open such a SequenceFile
		}
		for format, class := range map[string]string{"Writable": "BytesWritable", "Text": "Text"} {
			add("sequence-"+format, fileFormat{keys: map[string]string{"hdfs.writeFormat": format}, check: s.holdsSequence(class, want.class)})
		}
	}
	for _, codec := range []string{"null", "deflate", "snappy", "bzip2", "xz", "zstandard"} {
		keys := func(serializer string) map[string]string {
			return map[string]string{"hdfs.fileType": "DataStream", "serializer": serializer, "serializer.compressionCodec": codec}
		}
		formats["avro-event-"+codec] = fileFormat{keys: keys("avro_event"), check: s.holdsAvro(codec, asAvroEvent)}
		formats["avro-record-"+codec] = fileFormat{
			keys: keys(avroRecordBuilder), toEvent: asBlobRecord,
			check: s.holdsAvro(codec, func(e event.Event) []byte { return e.Body }),
		}
	}
	return formats
}

func streamType(codec string) string {
	if codec == "" {
		return "DataStream"
	}
	return "CompressedStream"
}

func asAvroEvent(e event.Event) []byte { return avro.Codec{}.AppendEvents(nil, []event.Event{e}) }

const blobSchema = `{"type":"record","name":"Blob","fields":[{"name":"data","type":"bytes"}]}`

func asBlobRecord(e event.Event) event.Event {
	body := append(binary.AppendVarint(nil, int64(len(e.Body))), e.Body...)
	return event.New(body, map[string]string{"flume.avro.schema.literal": blobSchema})
}

func (s formatSite) holdsLines(withHeaders bool) func(*testing.T, string, []event.Event) {
	return func(t *testing.T, path string, sent []event.Event) {
		t.Helper()
		var want []byte
		for _, e := range sent {
			if withHeaders {
				want = fmt.Appendf(want, "{timestamp=%s} ", e.Headers[0].Value)
			}
			want = append(append(want, e.Body...), '\n')
		}
		got, err := s.ReadDecompressed(t.Context(), path)
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got), "sent %d bytes, and read %d that differ", len(want), len(got))
	}
}

func (s formatSite) holdsSequence(valueClass, codec string) func(*testing.T, string, []event.Event) {
	return func(t *testing.T, path string, sent []event.Event) {
		t.Helper()
		file, err := s.ReadSequenceFile(t.Context(), path)
		require.NoError(t, err)
		compression := map[bool]string{true: "NONE", false: "BLOCK"}[codec == ""]
		require.Equal(t, []string{valueClass, compression, codec}, []string{file.ValueClass, file.Compression, file.Codec})
		require.Equal(t, len(sent), len(file.Records)) //nolint:testifylint // Len would print megabytes
		for i, record := range file.Records {
			require.Equal(t, sent[i].Headers[0].Value, strconv.FormatInt(record.Key, 10))
			require.True(t, bytes.Equal(sent[i].Body, record.Value), "record %d", i)
		}
	}
}

func (s formatSite) holdsAvro(codec string, encode func(event.Event) []byte) func(*testing.T, string, []event.Event) {
	return func(t *testing.T, path string, sent []event.Event) {
		t.Helper()
		file := s.readAvro(t, path)
		require.Equal(t, codec, file.Codec)
		require.True(t, slices.EqualFunc(sent, file.Records, func(e event.Event, record []byte) bool { return bytes.Equal(encode(e), record) }),
			"sent %d records, and read %d that differ", len(sent), len(file.Records))
	}
}

func (s formatSite) readAvro(t *testing.T, path string) hadoop.AvroFile {
	t.Helper()
	if strings.HasSuffix(path, ".gz") {
		plain, err := s.ReadDecompressed(t.Context(), path)
		require.NoError(t, err)
		local := filepath.Join(t.TempDir(), "plain")
		require.NoError(t, os.WriteFile(local, plain, 0o600))
		path = "file://" + local
	}
	file, err := s.ReadAvro(t.Context(), path)
	require.NoError(t, err)
	return file
}

// sampleBatches have empty bodies, every byte, and a megabyte each of noise and of text.
func sampleBatches() [][]event.Event {
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	var text []byte
	for i := 0; len(text) < 1<<20; i++ {
		text = fmt.Appendf(text, "größe %d 🌊 ", i*i)
	}
	batches := [][]event.Event{
		{{}},
		{{Body: []byte("first")}, {}, {Body: noise[:127]}, {Body: noise[:128]}, {Body: noise[:70_000]}},
		{{Body: noise}, {Body: []byte("between")}, {Body: text}},
		numbered(300),
	}
	for i, batch := range batches {
		for j := range batch {
			batch[j].Headers = event.Headers{{Key: "timestamp", Value: strconv.Itoa(1_700_000_000_000 + 1000*i + j)}}
		}
	}
	return batches
}

// A writing is a running agent whose flows each have an Avro source and an HDFS sink.
type writing struct {
	anyAgent
	conf *flume.Conf
	sent map[string][]event.Event // by flow
}

// startWriting gives each sink the keys that it lacks for one file in a directory of its name.
func (s formatSite) startWriting(t *testing.T, launch launcher, root string, sinks map[string]map[string]string) writing {
	t.Helper()
	flows := map[string]flume.Flow{}
	for name, keys := range sinks {
		sink := map[string]string{"type": "hdfs", "hdfs.rollInterval": "0", "hdfs.rollSize": "0", "hdfs.rollCount": "0"}
		maps.Copy(sink, keys)
		sink["hdfs.path"] = s.URL + root + "/" + name + keys["hdfs.path"]
		flows[name] = flume.Flow{Source: map[string]string{"type": "avro"}, Sink: sink}
	}
	conf, err := flume.WriteConf(t.TempDir(), flows)
	require.NoError(t, err)
	agent, err := launch(conf.Path, []string{"-Dfile.encoding=UTF-8", "-Duser.language=en", "-Duser.country=US"})
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(agent.Log())
		}
		agent.Close()
	})
	for name := range flows {
		require.NoError(t, flume.AwaitListening(t.Context(), conf.Addr(name)))
	}
	return writing{agent, conf, map[string][]event.Event{}}
}

func (w writing) send(t *testing.T, flow string, events []event.Event) {
	t.Helper()
	client := newClient(t, flume.Link{}.ClientKeys(flume.Keystores{}, w.conf.Addr(flow)))
	require.NoError(t, client.AppendBatch(t.Context(), events))
	w.sent[flow] = append(w.sent[flow], events...)
}

// write returns once the flow's sink has committed the events, and so has flushed.
func (w writing) write(t *testing.T, flow string, events []event.Event) {
	t.Helper()
	w.send(t, flow, events)
	require.NoError(t, agentproc.Poll(t.Context(), func() (bool, error) {
		metrics, err := w.Metrics(t.Context())
		return metrics["CHANNEL."+flow]["EventTakeSuccessCount"] == strconv.Itoa(len(w.sent[flow])), err
	}), flow)
}

func (s formatSite) javaReadsWhatWeWrite(t *testing.T) {
	formats, sinks := s.fileFormats(), map[string]map[string]string{}
	for name, f := range formats {
		sinks[name] = f.keys
		f.keys["hdfs.emptyInUseSuffix"] = "true" // so that Hadoop finds an open file's codec
	}
	w := s.startWriting(t, s.ours, "/formats", sinks)
	checkAll := func(stage string, open bool) {
		for name, f := range formats {
			t.Run(stage+"/"+name, func(t *testing.T) {
				files, err := s.List(t.Context(), "/formats/"+name)
				require.NoError(t, err)
				require.Len(t, files, 1)
				require.Regexp(t, `/FlumeData\.\d+`+regexp.QuoteMeta(f.extension)+"$", files[0].Path)
				require.Equal(t, open, files[0].Open)
				f.check(t, files[0].Path, w.sent[name])
			})
		}
	}
	for i, batch := range sampleBatches() {
		for name, f := range formats {
			events := slices.Clone(batch)
			for j := 0; j < len(events) && f.toEvent != nil; j++ {
				events[j] = f.toEvent(events[j])
			}
			w.write(t, name, events)
		}
		if i == 1 {
			checkAll("open", true)
		}
	}
	require.NoError(t, w.Stop(t.Context()))
	checkAll("closed", false)
}

func (s formatSite) smallCommitsAreRecompressed(t *testing.T) {
	formats, sinks := s.fileFormats(), map[string]map[string]string{}
	maps.DeleteFunc(formats, func(name string, f fileFormat) bool { return f.extension == "" || strings.Contains(name, "Writable") })
	for name, f := range formats {
		sinks[name] = f.keys
	}
	w := s.startWriting(t, s.ours, "/small", sinks)
	const commits = 10
	noise := make([]byte, 500) // it shrinks only if the events are compressed together
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for i := range commits {
		for name := range formats {
			w.write(t, name, []event.Event{event.New(noise, map[string]string{"timestamp": strconv.Itoa(i)})})
		}
	}
	require.NoError(t, w.Stop(t.Context()))
	for name, f := range formats {
		files, err := s.List(t.Context(), "/small/"+name)
		require.NoError(t, err)
		require.Len(t, files, 1, name)
		assert.Less(t, files[0].Size, int64(commits*len(noise)/2), name)
		f.check(t, files[0].Path, w.sent[name])
	}
}

func (s formatSite) avroSchemasAreReadFromTheCluster(t *testing.T) {
	client, err := hdfs.New(s.NameNodes[0])
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.MkdirAll("/schemas/directory", 0o755))
	for name, schema := range map[string]string{"/schemas/blob": blobSchema, "/schemas/long": `"long"`, "/schemas/huge": strings.Repeat(" ", 17<<20)} {
		file, err := client.Create(name)
		require.NoError(t, err)
		_, err = file.Write([]byte(schema))
		require.NoError(t, err)
		require.NoError(t, agentproc.Poll(t.Context(), func() (bool, error) { return file.Close() == nil, nil }))
	}
	w := s.startWriting(t, s.ours, "/records", map[string]map[string]string{"all": {
		"hdfs.fileType": "DataStream", "serializer": avroRecordBuilder,
		"serializer.schemaURL": s.URL + "/schemas/blob", "serializer.allowedSchemaURLs": s.URL + "/schemas/",
	}})
	naming := func(schema string) event.Event {
		return event.NewText("\x54", map[string]string{"flume.avro.schema.url": s.URL + schema})
	}
	w.write(t, "all", []event.Event{
		{Body: []byte("\x02a")}, {Body: []byte("no blob")},
		naming("/schemas/missing"), naming("/schemas/directory"), naming("/schemas/long/below"), naming("/elsewhere"),
		naming("/schemas/huge"), naming("/schemas/long"),
	})
	require.NoError(t, w.Stop(t.Context()))

	files, err := s.List(t.Context(), "/records")
	require.NoError(t, err)
	var got []hadoop.AvroFile
	for _, file := range files {
		got = append(got, s.readAvro(t, file.Path))
	}
	require.Equal(t, []hadoop.AvroFile{
		{Schema: blobSchema, Codec: "null", Records: [][]byte{[]byte("\x02a")}},
		{Schema: `"long"`, Codec: "null", Records: [][]byte{{0x54}}},
	}, got)
}

const sameFilesBatch = 10

// sameFilesSinks cover the escapes, rounding in a zone whose clocks change, names, and rolling by count and size.
func sameFilesSinks() map[string]map[string]string {
	sinks := map[string]map[string]string{
		"text": {
			"hdfs.path": "/%{app}/dt=%Y-%m-%d/%H%M%z", "hdfs.filePrefix": "%[localhost]-%{host}%{absent}", "hdfs.fileSuffix": ".log",
			"hdfs.round": "true", "hdfs.roundUnit": "minute", "hdfs.roundValue": "25", "hdfs.fileType": "DataStream", "hdfs.rollCount": "2",
		},
		"gzip": {
			"hdfs.path": "/%y%j %a %A %b %B/%D/%n-%e/100%%", "hdfs.filePrefix": "%k-%l-%I%p-%s", "hdfs.inUsePrefix": "_",
			"hdfs.round": "true", "hdfs.roundUnit": "hour", "hdfs.roundValue": "2", "hdfs.fileType": "CompressedStream", "hdfs.codeC": "gzip",
		},
		"sequence":        {"hdfs.rollSize": "100"},
		"sequence-snappy": {"hdfs.writeFormat": "Text", "hdfs.codeC": "snappy", "hdfs.rollCount": "25"},
		"avro":            {"hdfs.fileType": "DataStream", "hdfs.fileSuffix": ".avro", "serializer": "avro_event", "serializer.compressionCodec": "deflate"},
	}
	for _, keys := range sinks {
		keys["hdfs.timeZone"], keys["hdfs.batchSize"] = "Europe/Berlin", strconv.Itoa(sameFilesBatch)
		keys["hdfs.minBlockReplicas"] = "1" // or Java's sink rolls for lack of three DataNodes
	}
	return sinks
}

func (s formatSite) bothAgentsWriteTheSameFiles(t *testing.T) {
	release, err := flume.InstallWithStores(t.Context())
	require.NoError(t, err)
	java := s.filesWrittenBy(t, "/java", func(conf string, defines []string) (anyAgent, error) { return release.Launch(conf, defines...) })
	ours := s.filesWrittenBy(t, "/ours", s.ours)
	require.Greater(t, len(java), 2*len(sameFilesSinks()))
	require.Equal(t, slices.Sorted(maps.Keys(java)), slices.Sorted(maps.Keys(ours)))
	for name, want := range java {
		assert.Equal(t, want, ours[name], name)
	}
}

var fileCounter = regexp.MustCompile(`\.\d{13}`)

// filesWrittenBy returns what Java's readers find in each file, in order, by the file's name without its counter.
func (s formatSite) filesWrittenBy(t *testing.T, root string, launch launcher) map[string][]any {
	t.Helper()
	const beforeSummerTime = 1711843200000 // 2024-03-31 01:00 in Berlin
	events := make([]event.Event, 6*sameFilesBatch)
	for i := range events {
		events[i] = event.NewText(strings.Repeat("é", i%7)+strconv.Itoa(i), map[string]string{
			"timestamp": strconv.Itoa(beforeSummerTime + i*150_001), "app": []string{"shop", "/var/log/pay"}[i%2], "host": "web 1",
		})
	}
	w := s.startWriting(t, launch, root, sameFilesSinks())
	for flow := range sameFilesSinks() {
		for batch := range slices.Chunk(events, 2*sameFilesBatch) { // Java's sink waits for a full batch
			w.write(t, flow, batch)
		}
	}
	require.NoError(t, w.Stop(t.Context()))

	files, err := s.List(t.Context(), root)
	require.NoError(t, err)
	found := map[string][]any{}
	for _, file := range files {
		name := fileCounter.ReplaceAllString(strings.TrimPrefix(file.Path, root), ".N")
		var content any
		switch {
		case strings.HasPrefix(name, "/sequence"):
			content, err = s.ReadSequenceFile(t.Context(), file.Path)
		case strings.HasPrefix(name, "/avro"):
			content, err = s.ReadAvro(t.Context(), file.Path)
		default:
			content, err = s.ReadDecompressed(t.Context(), file.Path)
		}
		require.NoError(t, err, file.Path)
		require.False(t, file.Open, file.Path)
		found[name] = append(found[name], content)
	}
	return found
}
