// Package flume runs Apache Flume's own agent and client in child JVMs.
//
// Start with [Install], which needs java, javac and mvn on the PATH. Every JVM
// exits when it is closed or when this process exits, even by a crash.
package flume

import (
	"context"

	"example.com/millrace/agent/test/internal/jvm"
	"example.com/millrace/agent/test/interop"
)

// Latest is the newest version of Flume that the project is tested against.
const Latest = "1.11.0"

// Heap is the limit on each JVM's heap, unless an option gives another.
const Heap = jvm.Heap

// A Release is one version of Flume, ready to run.
type Release struct {
	Version string
	build   *jvm.Build
}

// Install fetches the jars of a version of Flume through Maven, and compiles
// the programs that drive it. The result is kept in the user's cache directory.
func Install(ctx context.Context, version string) (*Release, error) {
	return install(ctx, version, "")
}

// InstallWithStores is like [Install] for [Latest], with all that its Kafka source,
// channel and sink and its HDFS sink need. The Kafka client is the one that
// Flume ships with, and Hadoop's is that of package hadoop.
func InstallWithStores(ctx context.Context) (*Release, error) {
	return install(ctx, Latest, "stores")
}

// InstallAll is like [InstallWithStores], and adds the HTTP sink and the UUID interceptor.
func InstallAll(ctx context.Context) (*Release, error) {
	return install(ctx, Latest, "stores,extras")
}

func install(ctx context.Context, version, profile string) (*Release, error) {
	build, err := jvm.Install(ctx, jvm.Project{Name: "flume", Version: version, Profile: profile, Files: interop.Java})
	if err != nil {
		return nil, err
	}
	return &Release{Version: version, build: build}, nil
}
