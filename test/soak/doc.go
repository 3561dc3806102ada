// Package soak sends container logs, tailed files and the SDK's events through two
// tiers of agents to S3, OpenSearch and Kafka for a long time, while the agents are
// killed, reloaded and run out of disk space.
//
// It mounts small file systems, so "make soak" runs it in a mount namespace of
// its own, on Linux. It needs weed, opensearch, java, javac and mvn on the PATH.
package soak
