//go:build soak && linux

package soak

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/kubelet"
)

// A stream is one sequence of numbered lines. A container has two, and other senders one.
type stream struct {
	Sender string `json:"sender"`
	Stream int    `json:"stream"`
}

// A document is what the first tier's transform makes of a line.
type document struct {
	stream
	Number int    `json:"number"`
	Text   string `json:"text"`
}

// A ledger compares what one destination holds with what was sent.
type ledger struct {
	found             map[stream][]bool
	lines, duplicates int
	corrupted         string // the first document that nobody sent
}

func newLedger(sent map[stream]int) *ledger {
	l := &ledger{found: map[stream][]bool{}}
	for s, count := range sent {
		l.found[s] = make([]bool, count)
	}
	return l
}

func (l *ledger) add(text []byte) {
	var d document
	err := json.Unmarshal(text, &d)
	found := l.found[d.stream]
	switch {
	case err != nil || d.Number < 0 || d.Number >= len(found) ||
		fmt.Sprint(d.Sender, " ", d.Stream, " ", d.Number, " ", d.Text) != kubelet.LineText(d.Sender, d.Stream, d.Number):
		if l.corrupted == "" {
			l.corrupted = fmt.Sprintf("%.200q, %d bytes", text, len(text))
		}
	case found[d.Number]:
		l.duplicates++
	default:
		found[d.Number] = true
		l.lines++
	}
}

var (
	errCorrupted = errors.New("a line was corrupted")
	errMissing   = errors.New("a line is missing")
)

// verify fails unless all that was sent has been found unchanged.
func (l *ledger) verify() error {
	var errs []error
	if l.corrupted != "" {
		errs = append(errs, fmt.Errorf("%w: %s", errCorrupted, l.corrupted))
	}
	for s, found := range l.found {
		if n := slices.Index(found, false); n >= 0 {
			errs = append(errs, fmt.Errorf("%w: %v, line %d of %d", errMissing, s, n, len(found)))
		}
	}
	return errors.Join(errs...)
}

func TestTheLedgerFindsLossAndCorruption(t *testing.T) {
	l := newLedger(map[stream]int{{"app", 1}: 3})
	add := func(n, cut int) {
		text := strings.Fields(kubelet.LineText("app", 1, n))[3]
		l.add(fmt.Appendf(nil, `{"sender":"app","stream":1,"number":%d,"text":%q}`, n, text[cut:]))
	}
	add(2, 0)
	add(0, 0)
	add(2, 0)
	require.ErrorIs(t, l.verify(), errMissing)
	add(1, 0)
	require.NoError(t, l.verify())
	require.Equal(t, 1, l.duplicates)
	add(2, 1)
	require.ErrorIs(t, l.verify(), errCorrupted)
}
