//go:build browser

package browser

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/statustest"
	"example.com/millrace/agent/monitor"
)

// A tab shows the page of a pretended agent, mounted under a prefix.
type tab struct {
	t    *testing.T
	ctx  context.Context
	down atomic.Bool

	mu     sync.Mutex
	status func() agent.Status
}

func startChromium(t *testing.T) context.Context {
	t.Helper()
	name := os.Getenv("CHROMIUM")
	if name == "" {
		name = "chromium"
	}
	path, err := exec.LookPath(name)
	require.NoError(t, err, "install Chromium, or name it in CHROMIUM")
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium has no sandbox for root
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
	for _, feature := range []string{"quic", "background-networking", "component-update", "sync", "dev-shm-usage"} {
		options = append(options, chromedp.Flag("disable-"+feature, true))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

func openTab(t *testing.T, status func() agent.Status) *tab {
	t.Helper()
	b := &tab{t: t, status: status}
	handler := http.StripPrefix("/agent", monitor.Handler(func() agent.Status {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.status()
	}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if b.down.Load() {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	b.ctx = startChromium(t)
	b.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(server.URL+"/agent/"), chromedp.WaitVisible(".card"))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// await fails unless the script's expression soon becomes true.
func (b *tab) await(expression string) {
	b.t.Helper()
	require.Eventually(b.t, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return err == nil && holds
	}, 20*time.Second, 50*time.Millisecond, expression)
}

func (b *tab) awaitText(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q).innerText.includes(%q)", selector, text))
}

func TestPageDrawsTheLiveFlow(t *testing.T) {
	var accepted int64
	b := openTab(t, func() agent.Status {
		status := statustest.Sample()
		accepted += 500
		status.Sources[0].Counts["EventAcceptedCount"] = accepted
		status.Channels[0].Fill.Oldest, status.Sinks[0].LastSuccess = time.Now().Add(-time.Hour), time.Now().Add(-time.Hour)
		status.DeadLetters = agent.DeadLetterStatus{Events: 2, Bytes: 300, Limit: 1200}
		return status
	})
	b.awaitText("#health", "1 of 3 failing")
	b.awaitText("#source .state", "Running")
	b.awaitText("#sink .state", "Failing")
	b.awaitText("#channel .figures", "3 waiting · 50% full")
	b.awaitText("#channel .totals", "oldest 60 min")
	b.awaitText("#sink .totals", "last 60 min ago")
	b.awaitText("#dead-letters", "Dead letters: 2 · 300 B · 25% of the limit")
	b.await(`parseFloat(document.querySelector("#source .figure").textContent) > 0`)
	b.await(`document.querySelectorAll("#links path[d]").length === 2`)
	b.await(`document.querySelectorAll("#links .broken").length === 1`)

	b.down.Store(true)
	b.awaitText("#offline", "cannot be reached")
	b.down.Store(false)
	b.await(`document.querySelector("#offline").hidden`)

	for scheme, background := range map[string]string{"light": "rgb(244, 246, 248)", "dark": "rgb(14, 20, 25)"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		require.NoError(t, err)
		b.await(fmt.Sprintf("getComputedStyle(document.body).backgroundColor === %q", background))
	}
}

func TestCardsShowConditionsAndLossesUntilTheyEnd(t *testing.T) {
	var ended atomic.Bool
	b := openTab(t, func() agent.Status {
		status, now := statustest.Sample(), time.Now()
		status.Sinks[0].State, status.Sinks[0].Conditions = component.StateStart, nil
		status.Channels[0].Losses = []component.LossTotal{
			{Loss: component.Loss{Reason: "damaged_record", Events: 3, Bytes: 2048}, Reports: 1, Latest: now.Add(-time.Hour)},
		}
		if !ended.Load() {
			status.Conditions = []component.Condition{{Severity: component.Degraded, Since: now, Summary: "the log is blocked"}}
			status.Sources[0].Conditions = []component.Condition{{
				Severity: component.Degraded, Since: now.Add(-3 * time.Minute), Summary: "2 files unreadable", Err: errors.New("open /a"),
			}}
			status.Sinks[0].Losses = []component.LossTotal{{Loss: component.Loss{Reason: "file_deleted"}, Reports: 2, Latest: now}}
		}
		return status
	})
	b.awaitText("#health", "2 of 3 degraded")
	b.awaitText("#conditions", "the log is blocked")
	b.awaitText("#source .state", "Degraded")
	b.awaitText("#source .conditions", "2 files unreadable for 3 min")
	b.awaitText("#source .detail", "open /a")
	b.awaitText("#sink .losses", "Lost data 2 times: file_deleted")
	b.awaitText("#channel .state", "Running")

	ended.Store(true)
	b.awaitText("#health", "Running")
	b.await(`document.querySelectorAll(".notice").length === 1`)
	b.awaitText("#channel .losses", "Lost 3 events · 2 KiB: damaged_record last 60 min ago")
}

func TestPageTreatsNamesAsTextAndLoadsNothingForeign(t *testing.T) {
	const name = `<img src=x onerror="document.title=1">`
	b := openTab(t, func() agent.Status {
		status := statustest.Sample()
		status.Name, status.Sources[0].Name, status.Sources[0].Type = name, name, name
		return status
	})
	b.awaitText("h1", name)
	b.awaitText("#source h3", name)
	b.awaitText("#sink .detail", statustest.SinkFailure)
	b.await(`!document.querySelector("h1 *, .card img, .notice * *")`)

	var requests atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer other.Close()
	b.await(fmt.Sprintf(`fetch(%q, {mode: "no-cors"}).finally(() => window.settled = true)`, other.URL))
	b.await("window.settled")
	assert.Zero(t, requests.Load())
}

func crowded() agent.Status {
	status := agent.Status{Name: "crowded", State: component.StateStart}
	for i := range 20 {
		one, channel := statustest.Sample(), "c"+strconv.Itoa(i%10)
		one.Sources[0].Name, one.Sources[0].Channels = "a-source-with-a-rather-long-name-and-no-end-"+strconv.Itoa(i), []string{channel}
		one.Sinks[0].Name, one.Sinks[0].Channels = "k"+strconv.Itoa(i), []string{channel}
		status.Sources, status.Sinks = append(status.Sources, one.Sources...), append(status.Sinks, one.Sinks...)
		if i < 10 {
			one.Channels[0].Name = channel
			status.Channels = append(status.Channels, one.Channels...)
		}
	}
	return status
}

func TestPageFitsFiftyComponentsAfterAReloadAtAnyWidth(t *testing.T) {
	b := openTab(t, statustest.Sample)
	b.mu.Lock()
	b.status = crowded
	b.mu.Unlock()
	b.await(`document.querySelectorAll(".card").length === 50 && document.querySelectorAll("#links path").length === 40`)
	for _, width := range []int64{1280, 800, 360} {
		b.do(chromedp.EmulateViewport(width, 800))
		b.await(fmt.Sprintf("innerWidth === %d && document.documentElement.scrollWidth <= innerWidth", width))
		b.await(`[...document.querySelectorAll(".card")].every(c => c.scrollWidth <= c.clientWidth && c.clientWidth > 180)`)
	}
}
