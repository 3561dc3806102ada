// Package tail follows growing files through rotation, and remembers how far each has
// been delivered. It is the engine of the TAILDIR and kubernetes sources. Start with [Open].
//
// # The model
//
// A position belongs to content, not to a name or an inode. So there are two tables:
//
//   - A [file] is an inode that a directory listing found (file.go).
//   - A [stream] is the content of one generation of a log, which is what is written
//     between two rotations (stream.go). It is recognized by a [fingerprint], and has
//     the positions.
//
// A stream is attached to at most one file. When that file is truncated, deleted or
// out of reach, the stream is detached. It is then called absent, and keeps its
// positions. Whenever a file has no stream, [Follower.identify] decides whether it holds
// an absent stream (match_streams.go), a copy of an attached one, or a new one (new_stream.go).
// A stream that stays absent with unread lines is reported as lost (loss.go).
//
// Take logrotate's copytruncate. app.log.1 appears, is found to be a copy, and is not
// read. Then app.log is truncated, so its stream becomes absent. That stream matches
// app.log.1, where it is read to its end, and app.log gets a new stream. Compression, a
// mount that returns and a restart, at which every stream is absent, work the same way.
//
// A fingerprint has only samples. A file that replaces another could differ between them,
// so it is also compared with a checksum of all that was read ([mayBeRewritten]).
//
// A stream has two positions. The read position moves when a batch is delivered. The
// safe position moves when the channels acknowledge that batch (ack.go), and is the
// only one that is saved (state.go, state_store.go).
//
// A container's log is split into records differently, and its generations are read in
// order (container.go).
//
// # Goroutines
//
// There are five, which share one mutex. Only the reader waits for a full channel.
//
//   - The reader takes streams with unread lines from a queue, and reads a limited
//     amount of each, which is called a turn (reader.go, records.go).
//   - The scanner lists directories, and opens and identifies files (watch.go, scan.go).
//   - The inspector decompresses archives to fingerprint them (archive.go).
//   - The saver appends the safe positions to the state file (save_positions.go).
//   - The exporter writes Flume's position file (save_positions.go).
package tail
