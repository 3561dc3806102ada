// Package health tests that /healthz and the metrics of a real agent show each of a set of
// faults, and its fix. To hold the agent to the documented times:
//
//	go test ./test/health -count 1 -v -faults.limit 10s
package health
