//go:build browser

package browser

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent"
	"example.com/millrace/agent/monitor"
)

// remoteHost is loopback under a name that makes the agent take its viewer for a remote one.
const remoteHost = "agent.test"

// chromium is the browser that all tests share.
var chromium context.Context

func TestMain(m *testing.M) { os.Exit(runWithChromium(m)) }

func runWithChromium(m *testing.M) int {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium")), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium has no sandbox for root
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP "+remoteHost+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
	for _, feature := range []string{"quic", "background-networking", "background-timer-throttling", "component-update", "sync", "dev-shm-usage"} {
		options = append(options, chromedp.Flag("disable-"+feature, true))
	}
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	defer cancel()
	chromium, cancel = chromedp.NewContext(ctx)
	defer cancel()
	if err := chromedp.Do(chromium); err != nil {
		fmt.Fprintln(os.Stderr, "install Chromium, or name it in CHROMIUM:", err)
		return 1
	}
	return m.Run()
}

type screen struct{ width, height int64 }

var (
	desktop = screen{1280, 800}
	phone   = screen{360, 640}
)

// A tab shows one agent's page.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, url string, size screen) tab {
	t.Helper()
	ctx, cancel := chromedp.NewContext(chromium, chromedp.WithNewWindow(true))
	t.Cleanup(cancel)
	ctx, cancel = context.WithTimeout(ctx, 2*time.Minute)
	t.Cleanup(cancel)
	b := tab{t, ctx}
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	require.NoError(t, err)
	b.resize(size)
	b.do(chromedp.Navigate(url), chromedp.WaitVisible(".card"))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

func (b tab) resize(size screen) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(size.width, size.height))
}

// useScheme takes "light" or "dark".
func (b tab) useScheme(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	require.NoError(b.t, err)
}

// evaluate returns the value of a script, or of the promise that it gives.
func evaluate[T any](b tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err)
	return value
}

// await fails unless the script's expression soon becomes true.
func (b tab) await(expression string) {
	b.t.Helper()
	deadline := time.After(30 * time.Second)
	for tick := time.Tick(50 * time.Millisecond); !evaluate[bool](b, "Boolean("+expression+")"); {
		select {
		case <-tick:
		case <-deadline:
			require.FailNow(b.t, "never true: "+expression, "%.3000s", evaluate[string](b, "document.body.innerText"))
		}
	}
}

func (b tab) awaitText(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

func (b tab) awaitFocus(id string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.activeElement.id === %q", id))
}

// firstScreen returns the text of the problems that can be read without scrolling.
func (b tab) firstScreen() string {
	b.t.Helper()
	return evaluate[string](b, `[...document.querySelectorAll(".problem > *")]
		.filter(e => e.checkVisibility() && e.getBoundingClientRect().bottom + scrollY <= innerHeight)
		.map(e => e.innerText).join("\n")`)
}

// A fakeAgent serves the page of any status, mounted under a prefix.
type fakeAgent struct {
	url           string
	down, denying atomic.Bool

	mu     sync.Mutex
	status func() agent.Status
}

func newFakeAgent(t *testing.T, status func() agent.Status) *fakeAgent {
	t.Helper()
	a := &fakeAgent{status: status}
	handler := http.StripPrefix("/agent", monitor.Handler(func() agent.Status {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.status()
	}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.down.Load() {
			panic(http.ErrAbortHandler)
		}
		if a.denying.Load() {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	a.url = server.URL + "/agent/"
	return a
}

func (a *fakeAgent) report(status func() agent.Status) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.status = status
}
