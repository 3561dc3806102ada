// Package stores runs the recipes of docs/agent/http.md against real ClickHouse and OpenSearch.
//
// Its tests need the build tag stores, Linux, and clickhouse-server and opensearch on the PATH.
package stores
