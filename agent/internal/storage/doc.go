// Package storage knows the layout and the locks of the directories in which an
// agent keeps data. One is its state directory:
//
//	<root>/<agent>-<digest of its files' paths>/
//		lock                       held while the agent runs
//		dead-letter.jsonl
//		<role>s/<name>/            one component's state
//		channels/<name>/           a memory channel's saved events
//		channels/<name>/folders.v1 the data directories that a file channel has used
//
// The others are its file channels' data directories, which may also hold the
// files of Flume's channel:
//
//	<data directory>/
//		in_use.lock        Flume's lock, held to keep it out
//		millrace/          the channel's segment log, and its lock
//		millrace/takeover/ Flume's events, until their import is complete
package storage
