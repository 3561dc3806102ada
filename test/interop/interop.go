// Package interop holds what needs Java: the tests against Apache Flume's own
// agent and client, a Kafka broker and an HDFS cluster, and, in test/bench,
// the benchmark beside them.
//
// The tests need a JDK of version 17 or later, Maven and MIT Kerberos's server
// programs, and fail without them:
//
//	go test -tags interop ./test/interop/...
package interop

import "embed"

// Java holds pom.xml and, in the directory java, the programs that drive Flume.
//
//go:embed pom.xml java/*.java
var Java embed.FS
