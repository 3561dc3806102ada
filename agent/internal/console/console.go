// Package console writes for a person to read: log lines, a progress bar, and
// other people's text made safe for a terminal.
package console

import (
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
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
}

// New returns a console that writes to w.
func New(w io.Writer) *Console { return &Console{w: w} }

// Write writes lines, in place of the bar until that is next drawn.
func (c *Console) Write(lines []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != nil {
		_ = c.bar.Clear() // the write below meets the same fault
	}
	return c.w.Write(lines)
}

// ShowProgress draws how many of total bytes are done, if the console is a
// terminal, until hide is called.
func (c *Console) ShowProgress(label string, total int64, done func() int64) (hide func()) {
	return c.show(label, total, done, progressbar.OptionShowBytes(true))
}

// ShowEvents is like ShowProgress for a count of events.
func (c *Console) ShowEvents(label string, total int64, done func() int64) (hide func()) {
	return c.show(label, total, done, progressbar.OptionSetItsString("events"), progressbar.OptionShowIts())
}

// IsTerminal reports whether the console can show a bar.
func (c *Console) IsTerminal() bool { return IsTerminal(c.w) }

func (c *Console) show(label string, total int64, done func() int64, unit ...progressbar.Option) (hide func()) {
	if total <= 0 || !c.IsTerminal() {
		return func() {}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bar = progressbar.NewOptions64(total, append(unit,
		progressbar.OptionSetWriter(c.w), progressbar.OptionSetDescription(label), progressbar.OptionFullWidth(),
		progressbar.OptionShowCount(), progressbar.OptionShowTotalBytes(true))...)

	hidden := make(chan struct{})
	var drawer sync.WaitGroup
	drawer.Go(func() {
		for tick := time.Tick(redrawInterval); ; {
			c.draw(min(done(), total-1)) // a full bar could not be cleared, and a file may grow
			select {
			case <-tick:
			case <-hidden:
				return
			}
		}
	})
	return func() {
		close(hidden)
		drawer.Wait()
		c.mu.Lock()
		defer c.mu.Unlock()
		_ = c.bar.Clear() // a bar is not worth failing for
		c.bar = nil
	}
}

func (c *Console) draw(done int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.bar.Set64(done) // a bar is not worth failing for
}
