// Package layout holds the module's packages to the layers that
// docs/contributing/architecture.md describes. It has only tests.
package layout
