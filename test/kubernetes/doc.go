// Package kubernetes tests the kubernetes source on a simulated node and against
// Kubernetes' own log reader, and the manifests against its API types. It needs the build
// tag kubernetes, and Linux.
package kubernetes
