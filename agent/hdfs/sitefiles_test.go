package hdfs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"example.com/millrace/agent/component"
)

func configuration(content string) string {
	return `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">` + content + "</configuration>"
}

func defaultFS(value string) string {
	return "<property><name>fs.defaultFS</name><value>" + value + "</value></property>"
}

// rootUnder returns the file system of /logs under those files, in which DIR is their directory.
func rootUnder(t *testing.T, files texts) (string, error) {
	t.Helper()
	install(t, nil)
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "DIR", filepath.ToSlash(dir))), 0o600))
	}
	s, _, err := build(component.Setup{ConfDir: dir}, texts{keyPath: "/logs"})
	return s.root, err
}

func TestTheDefaultFileSystemIsFoundWhereHadoopFindsIt(t *testing.T) {
	const core, hdfs = "core-site.xml", "hdfs-site.xml"
	right, wrong := defaultFS("hdfs://nn:1"), defaultFS("hdfs://wrong")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + configuration(right))
	require.NoError(t, err)
	for name, files := range map[string]texts{
		"an include":       {core: configuration(wrong + `<xi:include href="a.xml"/>`), "a.xml": configuration(right)},
		"after an include": {core: configuration(`<xi:include href="a.xml"/>` + right), "a.xml": configuration(wrong)},
		"a file URL":       {core: configuration(`<xi:include href="file://DIR/a.xml"/>`), "a.xml": right},
		"nested includes": {
			core: configuration(`<xi:include href="d/a.xml"/>`), "d/a.xml": configuration(`<xi:include href="b.xml"/>`), "d/b.xml": configuration(right),
		},
		"a fallback":         {core: configuration(`<xi:include href="a.xml"><xi:fallback>` + right + `</xi:fallback></xi:include>`)},
		"an unused fallback": {core: configuration(`<xi:include href="a.xml"><xi:fallback>` + wrong + `</xi:fallback></xi:include>`), "a.xml": right},
		"a nested list":      {core: configuration(configuration(right))},
		"attributes":         {core: configuration(`<property name="fs.defaultFS" value="hdfs://nn:1"/>`)},
		"final":              {core: configuration(strings.Replace(right, "</value>", "</value><final>true</final>", 1)), hdfs: configuration(wrong)},
		"an empty value":     {core: configuration(right), hdfs: configuration(defaultFS(""))},
		"the old name":       {core: configuration(wrong), hdfs: configuration(strings.Replace(right, "fs.defaultFS", "fs.default.name", 1))},
		"no scheme":          {core: configuration(defaultFS("nn:1"))},
		"a default value":    {core: configuration(defaultFS("${env.MILLRACE_UNSET-hdfs://nn:1}"))},
		"UTF-16":             {core: utf16},
		"Latin-1":            {core: "<?xml version='1.0' encoding='ISO-8859-1'?>" + configuration("<!-- \xe9 -->"+right)},
	} {
		t.Run(name, func(t *testing.T) {
			root, err := rootUnder(t, files)
			require.NoError(t, err)
			assert.Equal(t, "hdfs://nn:1", root)
		})
	}
}

func TestNoMistakeInASiteFileSendsEventsToTheLocalDisk(t *testing.T) {
	for text, says := range (texts{
		configuration(`<xi:include href="a.xml"/>`):                        `includes "a.xml", which does not exist`,
		configuration(`<xi:include href="core-site.xml"/>`):                "may include itself",
		configuration(`<xi:include href="http://localhost/a.xml"/>`):       "only local files",
		configuration(defaultFS("${cluster}")):                             "${cluster}, which is not set",
		configuration(defaultFS("nn/logs")):                                "has no scheme",
		configuration("") + defaultFS("hdfs://nn"):                         "<property> comes after </configuration>",
		`<!DOCTYPE c [<!ENTITY a SYSTEM "a.xml">]>` + configuration("&a;"): "&a;",
		"": "no XML element",
	}) {
		_, err := rootUnder(t, texts{"core-site.xml": text})
		assert.ErrorContains(t, err, says)
	}
}

func FuzzSiteXML(f *testing.F) {
	f.Add([]byte(configuration(defaultFS("hdfs://nn") + `<xi:include href="a"><xi:fallback/></xi:include>`)))
	f.Add([]byte("\xff\xfe<\x00a\x00/\x00>\x00"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if root, err := parseSiteXML(text); err == nil {
			assert.NotEmpty(t, root.XMLName.Local)
		}
	})
}
