package hdfs

import (
	"strings"

	"example.com/millrace/agent/component"
)

func (s *sink) Differences() component.Differences {
	isLocal, isS3 := s.root == localRoot, s.objects != nil
	isHDFS := !isLocal && !isS3
	return component.DifferencesOf(s.serializer).
		If(!isS3, "After a crash, the files that were open are repaired and get their final names; Flume leaves them as they are.").
		If(s.naming.dir != nil && s.needsTimestamp(),
			"An event with no usable timestamp goes to the dead-letter file; in Flume it blocks the channel.").
		If(s.zoneIsGMTInFlume, "A time zone such as `UTC+8` or `+08:00` takes effect; Flume recognizes neither spelling, and uses GMT.").
		If(strings.Contains(s.path+s.filePrefix, "%{"),
			"A header cannot move a path out of its directory: `..`, colons and control characters in its value become `%XX`.").
		If(s.wholeFiles, "On S3 and for Parquet, an event stays in its channel until its file is finished, which is after ten minutes at most.").
		If(s.hasWholeFileDefaults, "On S3 and for Parquet, `hdfs.rollCount` defaults to no limit and `hdfs.rollSize` to 128 MiB. "+
			"Flume's defaults would put at most 10 events in a file.").
		If(isS3, "An S3 object has no in-use name, and its number ends with six random digits, so that agents can share a directory.").
		If(isLocal, "Local files are synced before each commit, and have no `.crc` files beside them.").
		If(isHDFS, "DataNodes sync each commit to disk, where Flume only flushes to them.",
			"When a DataNode fails, its files are closed at their last commit and new ones are opened. No file is rolled for lack of replicas.").
		If(isHDFS && s.proxyUser != "" && s.principal == "",
			"Without Kerberos the sink connects as the proxy user itself, so the cluster's `hadoop.proxyuser` rules do not apply.")
}
