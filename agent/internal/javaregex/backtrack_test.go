package javaregex

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const (
	accessLine = `203.0.113.9 - - [14/Mar/2025:09:26:53 +0000] "GET /login?user=zoë&token=f3a9c07e HTTP/1.1" 404 5120 "-" ` +
		`"Mozilla/5.0 (X11; Linux x86_64; rv:136.0) Gecko/20100101 Firefox/136.0"`
	appLine = "2025-03-14 09:26:53,120 ERROR [exec-7] com.example.Gateway - 订单 for kim@example.com timed out after 3000 ms"
)

var usualPatterns = []string{
	`.*DEBUG.*`, `.*(WARN|FATAL).*`, `(?i)\b(error|fatal|timed? ?out)\b`, `" [45]\d\d \d+ "`, `^(?!.*(?:/health|/static/)).*$`,
	`^(\S+) \S+ (\S+) \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d{3}) (\d+|-) "([^"]*)" "([^"]*)"`, `\[(.*?)\] (.*?) - .*?(\d+) ms`,
	`\b(\d{1,3}\.\d{1,3})\.\d{1,3}\.\d{1,3}\b`, `[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\b(?:\d{4}[ -]?){3}\d{4}\b`, `(?<=token=)[^&\s"]+`,
	`\s+`, `\p{IsHan}+`,
}

func everyMatch([]int) bool { return true }

// staysLinear reports whether the backtracker finds every match within its first limits.
func staysLinear(re *Regexp, input []byte) bool {
	other := *re
	other.linear = new(linearEngine) // claims to support any input
	_, err := other.backtrack(input, everyMatch)
	return err == nil
}

func TestUsualPatternsTakeLinearTimeOnTheBacktracker(t *testing.T) {
	lines := []string{accessLine, appLine, strings.Repeat(accessLine+"\n"+appLine+"\n", 100)}
	for _, pattern := range usualPatterns {
		re := mustCompile(t, pattern)
		for _, line := range lines {
			assert.True(t, staysLinear(re, []byte(line)), pattern)
			requireEnginesAgree(t, re, []byte(line))
		}
	}
}

func TestGoRegexpResumesWhereTheBacktrackerStopped(t *testing.T) {
	for pattern, hard := range map[string]string{
		`x|(?:a|aa)+b`: strings.Repeat("a", 60),
		`x|(?:ab)+c`:   strings.Repeat("ab", shallowFrames) + "c",
	} {
		re, input := mustCompile(t, pattern), []byte("x x "+hard+" x")
		require.False(t, staysLinear(re, input), pattern)
		want, err := allMatches(linearFirst(re), input)
		require.NoError(t, err)
		got, err := allMatches(re, input)
		require.NoError(t, err)
		assert.Equal(t, want, got, pattern)
	}
}

func TestALimitReachedInsideALookAroundDoesNotChangeTheResult(t *testing.T) {
	input := []byte(strings.Repeat("ab", shallowFrames))
	for pattern, want := range map[string]bool{`^(?!(?:ab)+c)`: true, `^(?=(?:ab)+c)`: false, `^(?>(?:ab)+c)`: false} {
		found, err := mustCompile(t, pattern).Match(input)
		require.NoError(t, err)
		assert.Equal(t, want, found, pattern)
	}
}

func TestNestedLoopsAreNotMergedAcrossAnAtomicGroup(t *testing.T) {
	for pattern, want := range map[string]bool{`(?:b*+)?b`: true, `(?>b+){2}`: false, `(?:b{1,2}+)*b`: true} {
		found, err := backtrackingOnly(mustCompile(t, pattern)).Match([]byte("bb"))
		require.NoError(t, err)
		assert.Equal(t, want, found, pattern)
	}
}

func TestATimeoutInsideAnAtomicGroupUsesNoPositionOfAnEarlierInput(t *testing.T) {
	re := mustCompile(t, `^(?>(?:a|aa)+b)c*`)
	re.SetTimeout(time.Millisecond)
	_, err := re.Match([]byte(strings.Repeat("a", 500) + "b"))
	require.NoError(t, err)
	_, err = re.Match([]byte(strings.Repeat("a", 80)))
	assert.Equal(t, ErrTimeout, err)
}

func TestAFailedAttemptLeavesNoCaptureBehind(t *testing.T) {
	for _, pattern := range []string{`(?>(a)|b)c`, `(?=(a)|b).c`, `(?!(a))bc`, `(?:(?<=(a))x|b)c`} {
		match, err := mustCompile(t, pattern).Find([]byte("abc"))
		require.NoError(t, err)
		assert.Equal(t, []int{1, 3, -1, -1}, match, pattern)
	}
}

func TestAnUnboundedLookBehindStopsAtACharacterThatItCannotMatch(t *testing.T) {
	assert.True(t, staysLinear(mustCompile(t, `(?<=token=\w+)\w`), []byte(strings.Repeat(accessLine, 100))))
}

func drawPattern(t *rapid.T, depth int) string {
	var pattern strings.Builder
	for range rapid.IntRange(1, 4).Draw(t, "parts") {
		atoms := []string{"a", "b", "ab", "é", " ", `\n`, ".", "[ab]", "[^a]", `\w`, `\S`, `\R`, "^", "$", `\b`, `\B`, `\z`, "|"}
		if depth > 0 {
			atoms = append(atoms, "(", "(", "(?:", "(?:", "(?=", "(?!", "(?<=", "(?<!", "(?>", "(?m:", "(?md:", "(?si:")
		}
		atom := rapid.SampledFrom(atoms).Draw(t, "atom")
		if pattern.WriteString(atom); atom[0] == '(' {
			pattern.WriteString(drawPattern(t, depth-1) + ")")
		}
		if !slices.Contains([]string{"^", "$", `\b`, `\B`, `\z`, "|"}, atom) {
			quantifiers := []string{"", "", "", "*", "+", "?", "*?", "+?", "??", "*+", "{2}", "{1,2}", "{0,2}?", "{2,}"}
			pattern.WriteString(rapid.SampledFrom(quantifiers).Draw(t, "quantifier"))
		}
	}
	return pattern.String()
}

func TestEnginesAgreeOnRandomPatterns(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a", "b", "B", " ", "é", "\n", "\r", "\u2028", "\xc3", "\xa9"}), 0, 12)
	rapid.Check(t, func(t *rapid.T) {
		pattern := drawPattern(t, 2)
		re, err := Compile(pattern)
		if err != nil {
			return
		}
		t.Log(pattern)
		for range 20 {
			requireEnginesAgree(t, re, []byte(strings.Join(pieces.Draw(t, "input"), "")))
		}
	})
}

func BenchmarkEngines(b *testing.B) {
	for _, pattern := range usualPatterns {
		re := mustCompile(b, pattern)
		for name, re := range map[string]*Regexp{"backtracker": re, "linear": linearFirst(re)} {
			b.Run(name+"/"+pattern[:min(len(pattern), 24)], func(b *testing.B) {
				for lines := bytes.Split([]byte(accessLine+"\n"+appLine), []byte("\n")); b.Loop(); {
					for _, line := range lines {
						_ = re.each(line, everyMatch) // these do not time out
					}
				}
			})
		}
	}
}
