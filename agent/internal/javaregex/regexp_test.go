package javaregex

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// javaResults were recorded from OpenJDK 17.
type javaResults struct {
	Inputs   []string
	Patterns []struct {
		Pattern string
		Invalid bool
		// Marked is what mark gives, by the index of each input with a match.
		Marked map[int]string
	}
	Replacements []struct {
		Pattern, Replacement, Input string
		Want                        *string // nil if Java throws
	}
}

func loadResults(tb testing.TB) (results javaResults) {
	tb.Helper()
	data, err := os.ReadFile("testdata/java17.json")
	require.NoError(tb, err)
	require.NoError(tb, json.Unmarshal(data, &results))
	require.NotEmpty(tb, results.Patterns)
	return results
}

func mustCompile(tb testing.TB, pattern string) *Regexp {
	tb.Helper()
	re, err := Compile(pattern)
	require.NoError(tb, err)
	return re
}

// mark rewrites each match as <$0|$1|...>, and returns "" for none.
func mark(re *Regexp, input string) (string, error) {
	var replacement strings.Builder
	for group := range re.Groups() {
		fmt.Fprintf(&replacement, "|$%d", group+1)
	}
	replacer, err := re.Replacer("<$0" + replacement.String() + ">")
	if err != nil {
		return "", err
	}
	out, err := replacer.ReplaceAll([]byte(input))
	return string(out), err
}

func backtrackingOnly(re *Regexp) *Regexp {
	other := *re
	other.linear = nil
	return &other
}

// linearFirst makes the backtracker stop at once, so that Go's regexp runs wherever it can.
func linearFirst(re *Regexp) *Regexp {
	other, try := *re, re.program.start.try
	other.program = &program{start: lastStep(func(s *search, at int) bool { return s.limitReached() || try(s, at) })}
	other.program.searches.New = re.program.searches.New
	return &other
}

func TestBothEnginesMatchAsJavaDoes(t *testing.T) {
	results := loadResults(t)
	for _, tc := range results.Patterns {
		t.Run(tc.Pattern, func(t *testing.T) {
			if tc.Invalid {
				_, err := Compile(tc.Pattern)
				require.Error(t, err)
				return
			}
			compiled := mustCompile(t, tc.Pattern)
			for _, re := range []*Regexp{compiled, linearFirst(compiled), backtrackingOnly(compiled)} {
				for i, input := range results.Inputs {
					want := tc.Marked[i]
					// After an empty match Java steps into the middle of a surrogate pair.
					if !strings.ContainsRune(want, utf8.RuneError) {
						got, err := mark(re, input)
						require.NoError(t, err)
						assert.Equal(t, want, got, "in %q", input)
					}
					found, err := re.Match([]byte(input))
					require.NoError(t, err)
					assert.Equal(t, want != "", found, "in %q", input)
				}
			}
		})
	}
}

func TestReplacementsReadAsInJava(t *testing.T) {
	for _, tc := range loadResults(t).Replacements {
		replacer, err := mustCompile(t, tc.Pattern).Replacer(tc.Replacement)
		if tc.Want == nil {
			assert.Error(t, err, tc.Replacement)
			continue
		}
		require.NoError(t, err, tc.Replacement)
		got, err := replacer.ReplaceAll([]byte(tc.Input))
		require.NoError(t, err)
		assert.Equal(t, *tc.Want, string(got), tc.Replacement)
	}
}

func TestUnsupportedSyntaxIsRefused(t *testing.T) {
	for pattern, want := range map[string]string{
		`\X`: `\X`, `\Ga`: `\G`, `\N{DIGIT ONE}`: `\N`, `\p{InGreek}`: "InGreek", `(?U)\w`: "(?U)", `\b{g}`: "count",
		`(a)\2`: `\2`, `[a&&]`: "&&", `a{99999999999999999999}`: "over",
		strings.Repeat("(", 1000): "nest", strings.Repeat("[", 1000): "nest",
		strings.Repeat("a", maxPattern+1): "longer",
	} {
		_, err := Compile(pattern)
		assert.ErrorContains(t, err, want)
	}
}

func TestOrdinaryPatternsTakeLinearTime(t *testing.T) {
	for _, pattern := range []string{`^(a+)+$`, `\bERROR\b`, `(?im)^\d{4}-\p{Alpha}.*$`, `[a-z&&[^b]]\R`} {
		assert.True(t, mustCompile(t, pattern).linear.supports([]byte("an ordinary line")), pattern)
	}
}

func TestRunawayBacktrackingTimesOutWithoutQuotingTheInput(t *testing.T) {
	re := mustCompile(t, `^(?=a)(a|aa)+$`)
	re.SetTimeout(time.Millisecond)
	input := strings.Repeat("a", 100) + "!"
	_, err := re.Match([]byte(input))
	assert.Equal(t, ErrTimeout, err)
	_, err = mark(re, input)
	assert.Equal(t, ErrTimeout, err)
}

func TestBytesThatAreNotUTF8AreKept(t *testing.T) {
	for _, pattern := range []string{`a(.)`, `(?=a)a(.)`} {
		got, err := mark(mustCompile(t, pattern), "\xffé\xe4a\xfe\xc0")
		require.NoError(t, err)
		assert.Equal(t, "\xffé\xe4<a\xfe|\xfe>\xc0", got)
	}
}

func TestWholeMatchCoversAllTheInput(t *testing.T) {
	re, err := CompileWhole(`a|ab`)
	require.NoError(t, err)
	for input, want := range map[string]bool{"a": true, "ab": true, "abc": false, "ab\n": false} {
		found, err := re.Match([]byte(input))
		require.NoError(t, err)
		assert.Equal(t, want, found, input)
	}
}

func FuzzEnginesAgree(f *testing.F) {
	results := loadResults(f)
	for i, tc := range results.Patterns {
		f.Add(tc.Pattern, results.Inputs[i%len(results.Inputs)])
	}
	f.Fuzz(func(t *testing.T, pattern, input string) {
		re, err := Compile(pattern)
		if err != nil {
			return
		}
		re.SetTimeout(10 * time.Millisecond)
		requireEnginesAgree(t, re, []byte(input))
	})
}

func allMatches(re *Regexp, input []byte) (all []int, err error) {
	err = re.each(input, func(match []int) bool { all = append(all, match...); return true })
	return all, err
}

func requireEnginesAgree(t require.TestingT, re *Regexp, input []byte) {
	want, err := allMatches(backtrackingOnly(re), input)
	if err != nil {
		return
	}
	for _, other := range []*Regexp{re, linearFirst(re)} {
		if got, err := allMatches(other, input); err == nil {
			require.Equal(t, want, got, "linear first: %t", other != re)
		}
	}
}
