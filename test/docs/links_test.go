package docs

import (
	"testing"

	"example.com/millrace/agent/test/internal/manual"
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	manual.CheckLinks(t, manual.Repository)
}
