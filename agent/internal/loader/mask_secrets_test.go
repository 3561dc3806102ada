package loader

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheValueIsMasked(t *testing.T) {
	const path, url = "/srv/file-channel/data", "hdfs://kim:swordfish@namenode:8020/file/path"
	for _, tc := range []struct{ value, message, want string }{
		{path, "the file channel cannot write data to " + path, "the file channel cannot write data to ${env:V}"},
		{path, "mkdir /srv: denied; move /srv/file-channel", "mkdir /***: denied; move /***/***-***"},
		{path, `bad name "data" in the data directory`, `bad name "***" in the data directory`},
		{"data/file", "the file channel has no data/file/log-1", "the file channel has no ${env:V}/log-1"},
		{"data", "dataDirs has DATA", "dataDirs has ${env:V}"},
		{"/data/1", "want at least 1", "want at least 1"},
		{url, "the hdfs sink's file path", "the hdfs sink's file path"},
		{url, "lookup namenode:8020 as kim with swordfish", "lookup ***:*** as *** with ***"},
		{"mq.example.com:9092,other", "broker MQ.example.com and other, for example", "broker ***.***.*** and ***, for example"},
		{`a "b" c`, `cannot use "a \"b\" c"`, `cannot use "*** \"***\" ***"`},
	} {
		assert.Equal(t, tc.want, secret(tc.value, "${env:V}").secrets.mask(tc.message))
	}
}
