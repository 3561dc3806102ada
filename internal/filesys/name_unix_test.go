//go:build unix

package filesys

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAUserIsShownByName(t *testing.T) {
	require.Equal(t, "root", nameOf(0))
}
