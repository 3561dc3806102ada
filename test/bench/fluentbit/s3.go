package fluentbit

import (
	"compress/gzip"
	"errors"
	"io"
	"os"
	"strings"

	"example.com/millrace/agent/internal/s3/s3test"
	"example.com/millrace/agent/test/bench/workload"
)

// Both agents finish their last object by a timer, which is as short as they allow.
// Fluent Bit's objects have about the size that Millrace's memory channel gives.
var s3Job = job{
	title: "S3 with gzip; the rate includes the wait for the last object's timer", log: workload.AccessLog,
	remote: &remote{
		sink: map[string]string{
			"type": "hdfs", "hdfs.path": "s3a://lake/logs", "hdfs.fileType": "CompressedStream", "hdfs.codeC": "gzip", "hdfs.rollInterval": "1",
		},
		endpointKey: "fs.s3a.endpoint",
		output: " name s3\n bucket lake\n endpoint http://" + addrMark + "\n store_dir staging\n use_put_object on\n" +
			" compression gzip\n log_key log\n total_file_size 10M\n upload_timeout 1s\n",
		unpack: func(body io.Reader) (io.Reader, error) { return gzip.NewReader(body) },
		texts:  func(body []byte) []string { return strings.Split(string(body), "\n") },
	},
}

// isolateFromAWS gives the agents, which inherit the environment, static credentials.
func isolateFromAWS() (err error) {
	for name, value := range s3test.Environment() {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}
