// Package console writes for a person to read: log lines, a progress bar, and
// untrusted text, escaped for a terminal.
package console

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"example.com/millrace/agent/internal/background"
	"example.com/millrace/internal/pace"
)

const redrawInterval = 100 * time.Millisecond

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(interface{ Fd() uintptr })
	return ok && term.IsTerminal(int(file.Fd()))
}

// A Console is a stream of whole lines, with perhaps a progress bar below them.
// It is safe for concurrent use.
type Console struct {
	mu  sync.Mutex // guards w and bar
	w   io.Writer
	bar *progressbar.ProgressBar

	json atomic.Bool
}

// New returns a console that writes to w.
func New(w io.Writer) *Console { return &Console{w: w} }

// Write writes lines, in place of the bar until that is next drawn.
func (c *Console) Write(lines []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != nil {
		_ = c.bar.Clear() // the write below reports the same error
	}
	return c.w.Write(lines)
}

// A Progress reports how much of a task is done. Its total is zero until it is known.
type Progress func() (done, total int64)

// ShowBytes draws a progress bar, if the console is a terminal, until hide is called.
func (c *Console) ShowBytes(label string, progress Progress) (hide func()) {
	return c.show(label, progress, progressbar.OptionShowBytes(true))
}

// ShowEvents is like ShowBytes for a count of events.
func (c *Console) ShowEvents(label string, progress Progress) (hide func()) {
	return c.show(label, progress, progressbar.OptionSetItsString("events"), progressbar.OptionShowIts())
}

// IsTerminal reports whether the console can show a bar.
func (c *Console) IsTerminal() bool { return IsTerminal(c.w) && !c.json.Load() }

func (c *Console) show(label string, progress Progress, options ...progressbar.Option) (hide func()) {
	if !c.IsTerminal() {
		return func() {}
	}
	options = append(options, progressbar.OptionSetWriter(c.w), progressbar.OptionSetDescription(label),
		progressbar.OptionFullWidth(), progressbar.OptionShowCount(), progressbar.OptionShowTotalBytes(true))
	return background.Go(context.Background(), func(ctx context.Context) {
		defer c.removeBar()
		for ctx.Err() == nil {
			if done, total := progress(); total > 0 {
				c.draw(done, total, options)
			}
			pace.Sleep(ctx, redrawInterval)
		}
	})
}

func (c *Console) draw(done, total int64, options []progressbar.Option) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar == nil {
		c.bar = progressbar.NewOptions64(total, options...)
	}
	// A full bar could not be cleared, and a file may grow past its total.
	_ = c.bar.Set64(min(done, total-1)) // a bar is not worth failing for
}

func (c *Console) removeBar() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != nil {
		_ = c.bar.Clear() // a bar is not worth failing for
		c.bar = nil
	}
}
