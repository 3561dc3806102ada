package javaregex

import (
	"bytes"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// memoryAllowance fits a stack of 64 MiB, which the race detector doubles.
const memoryAllowance = 144 << 20

// allocatedBy counts garbage too, and what the stack grew by.
func allocatedBy(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc-before.TotalAlloc) + max(int(after.StackInuse)-int(before.StackInuse), 0)
}

func TestMemoryIsBoundedAsTimeIs(t *testing.T) {
	const size = 4 << 20
	run := strings.Repeat("a", size)
	for _, tc := range []struct{ pattern, input string }{
		{`(?<!z)(a|b)*c`, run + "c"},
		{`(?:(?=(a)+)a)+c`, run[:2000] + "c"},
		{`(?:(?>(a)+)b)+c`, strings.Repeat(run[:1000]+"b", size/1000) + "c"},
		{`(?<!z)(?:(?:a.){1000})*()\1c`, run + "c"},
	} {
		re := mustCompile(t, tc.pattern)
		re.SetTimeout(time.Hour)
		var err error
		used := allocatedBy(func() { _, err = re.Find([]byte(tc.input)) })
		assert.Less(t, used, memoryAllowance, tc.pattern)
		if err != nil {
			assert.Equal(t, ErrMemoryLimit, err, tc.pattern)
		}
	}
}

func TestTheStackIsBoundedWhateverAGroupHolds(t *testing.T) {
	input := bytes.Repeat([]byte("a"), 16<<20)
	for _, group := range []string{
		`aa`, `(a)`, `a|b`, `a?`, `a{1,2}b*`, `a{1,2}?`, `(?:a.){1000}`, `(?:aa){1,9}`, `(?=(a))a`, `(?<!b)a`, `(?>(a))`, `(a)\1`, `\B.|a`,
		`(?:(?:a?){1,2}){1,2}`,
	} {
		re := mustCompile(t, `^(?!z)(?:`+group+`)*$`)
		re.SetTimeout(time.Hour)
		var stack int
		var worker sync.WaitGroup // a new goroutine starts with a small stack
		worker.Go(func() {
			var err error
			stack = allocatedBy(func() { _, err = re.Find(input) })
			assert.Equal(t, ErrMemoryLimit, err, group)
		})
		worker.Wait()
		assert.Less(t, stack, memoryAllowance, group)
	}
}

func TestAGroupMayRepeatMoreOftenThanInJava(t *testing.T) {
	match, err := backtrackingOnly(mustCompile(t, `(?<!z)(a|b)*c`)).Find([]byte(strings.Repeat("ab", 50_000) + "c"))
	require.NoError(t, err)
	assert.Equal(t, []int{0, 100_001, 99_999, 100_000}, match)
}

func TestMatchesAreNotCollectedBeforeTheyAreUsed(t *testing.T) {
	input := bytes.Repeat([]byte("é"), 1<<20)
	re := mustCompile(t, `(é)`)
	for _, re := range []*Regexp{linearFirst(re), backtrackingOnly(re)} {
		used := allocatedBy(func() { require.NoError(t, re.each(input, func([]int) bool { return false })) })
		assert.Less(t, used, 4*len(input))
	}
}

func TestReplacingCannotInflateAnInputWithoutLimit(t *testing.T) {
	replacer, err := mustCompile(t, `a`).Replacer(strings.Repeat("x", 1<<20))
	require.NoError(t, err)
	_, err = replacer.ReplaceAll(bytes.Repeat([]byte("a"), 100))
	assert.Equal(t, ErrMemoryLimit, err)
}

func TestManyLinearSearchesTimeOutTogether(t *testing.T) {
	re := mustCompile(t, `(?:a|c)*b|a`)
	re.SetTimeout(time.Millisecond)
	_, err := allMatches(re, bytes.Repeat([]byte("a"), 50_000))
	assert.Equal(t, ErrTimeout, err)
}
