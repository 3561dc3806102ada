package deadletter

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func letterLine(component, reason string, minute int) string {
	return fmt.Sprintf(`{"body":"x","component":%q,"reason":%q,"time":"2027-01-02T10:%02d:00Z"}`+"\n", component, reason, minute)
}

func summaryOf(t *testing.T, text string) (groups []string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "dead-letter.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	found, err := Summarize(path)
	require.NoError(t, err)
	for _, g := range found {
		groups = append(groups, fmt.Sprintf("%d|%s|%s|%d-%d", g.Events, g.Component, g.Reason, g.First.Minute(), g.Last.Minute()))
	}
	return groups
}

func TestASummaryGroupsReasonsThatDifferOnlyInParticulars(t *testing.T) {
	text := letterLine("sink a", "responded 400 Bad Request", 1) + letterLine("sink a", `header "x" has 12 bytes`, 5) +
		letterLine("sink a", `header "y\"" has 3 bytes`, 2) + letterLine("sink b", `header "x" has 12 bytes`, 3) +
		letterLine("sink a", "responded 413 Too Large", 4) + "   \n" + `{"body":"torn`
	want := []string{
		`2|sink a|header "x" has 12 bytes|2-5`, "1|sink a|responded 400 Bad Request|1-1", `1|sink b|header "x" has 12 bytes|3-3`,
		"1|sink a|responded 413 Too Large|4-4", "1||" + invalidReason + "|0-0",
	}
	require.Equal(t, want, summaryOf(t, text))
	require.Equal(t, want, summaryOf(t, byteOrderMark+strings.ReplaceAll(text, "\n", " \r\n")))
}

func TestASummaryOfReasonsThatAllDifferIsBounded(t *testing.T) {
	var text strings.Builder
	for n := range maxGroups + 50 {
		text.WriteString(letterLine("sink a", string(rune('一'+n)), 0))
	}
	groups := summaryOf(t, text.String())
	require.Len(t, groups, maxGroups+1)
	require.Equal(t, "50|sink a|"+otherReasons+"|0-0", groups[0])
}
