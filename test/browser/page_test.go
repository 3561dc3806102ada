//go:build browser

package browser

import (
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/statustest"
	"example.com/millrace/agent/monitor"
)

// flows returns an agent with n flows, of which those in failing have a failing sink.
func flows(n int, failing ...int) func() agent.Status {
	return func() agent.Status {
		status := agent.Status{Name: "a1", State: component.StateStart}
		for i := range n {
			one, suffix := statustest.Sample(), strconv.Itoa(i)
			source, channel, sink := one.Sources[0], one.Channels[0], one.Sinks[0]
			source.Name, channel.Name, sink.Name = "a-source-with-a-rather-long-name-and-no-end-"+suffix, "c"+suffix, "k"+suffix
			source.Channels, sink.Channels = []string{channel.Name}, []string{channel.Name}
			sink.Conditions[0].NextStep = "Start the collector."
			if !slices.Contains(failing, i) {
				sink.State, sink.Conditions = component.StateStart, nil
			}
			status.Sources, status.Channels, status.Sinks = append(status.Sources, source), append(status.Channels, channel), append(status.Sinks, sink)
		}
		return status
	}
}

// troubled returns an agent with something of every kind to show.
func troubled() agent.Status {
	status, now := statustest.Sample(), time.Now()
	source, channel, sink := &status.Sources[0], &status.Channels[0], &status.Sinks[0]
	degraded := func(summary, detail string) []component.Condition {
		return []component.Condition{{
			Kind: "any", Severity: component.Degraded, Since: now.Add(-3 * time.Minute), Summary: summary, NextStep: "Fix it.", Err: errors.New(detail),
		}}
	}
	status.Conditions, status.Reload = degraded("an edit was rejected", "flume.conf:7"), agent.ReloadStatus{Time: now.Add(-time.Hour), Err: errors.New("")}
	status.DeadLetters = agent.DeadLetterStatus{Events: 2, Bytes: 300, Limit: 1200}
	source.RefusedBy, source.Drops = []string{"c1"}, []component.InterceptorDrops{{Name: "noise", Events: 1234}}
	source.Lag = &component.Lag{Unit: component.LagBytes, Part: "file"}
	source.Lag.Add("/logs/app.log", 2048)
	source.Lag.Add("/logs/quiet.log", 0)
	source.Counts["EventAcceptedCount"] = 1234567
	source.Losses = []component.LossTotal{{Loss: component.Loss{Reason: "file_deleted"}, Reports: 2, Latest: now, Message: "a file was deleted"}}
	channel.Conditions, channel.Fill.Oldest = degraded("it is full", "100 events"), now.Add(-time.Hour)
	channel.Losses = []component.LossTotal{{Loss: component.Loss{Reason: "damaged_record", Events: 3}, Reports: 1, Latest: now.Add(-time.Hour)}}
	sink.LastSuccess = now.Add(-time.Hour)
	return status
}

func TestThePageShowsAllThatIsWrongUntilItEnds(t *testing.T) {
	t.Parallel()
	a := newFakeAgent(t, troubled)
	b := openTab(t, a.url, desktop)
	for _, want := range [][2]string{
		{"#health", "4 problems"},
		{"#about", "edit rejected 60 min ago"},
		{".problem:nth-child(1)", "sink k1 connection refused"},
		{".problem:nth-child(2)", "agent a1 an edit was rejected"},
		{".problem:nth-child(2) .detail", "flume.conf:7"},
		{".problem:nth-child(3)", "channel c1 it is full"},
		{".problem:nth-child(4)", "a file was deleted (lost data 2 times)"},
		{".problem:nth-child(5)", "2 events could not be delivered (300 B · 25% of the limit)"},
		{".source", "1,234,567 accepted"},
		{".source", "2 KiB unread in 1 of 2 files"},
		{".source", "1,234 dropped by noise"},
		{".source", "refused by the channel c1"},
		{".channel", "3 waiting · 50% full"},
		{".channel", "oldest 60 min"},
		{".channel [data-tone=warn] .notice", "it is full for 3 min"},
		{".channel .notice[data-tone=past]", "lost 3 events: damaged_record last 60 min ago"},
		{".sink", "last 60 min ago"},
	} {
		b.awaitText(want[0], want[1])
	}
	b.await(`document.querySelector("#links .refused[d]") && document.querySelectorAll("#links .broken[d]").length === 1`)
	b.do(chromedp.Click(".source .card"))
	b.awaitText(".source .worst", "/logs/app.log: 2 KiB")

	a.report(flows(1))
	b.await(`document.querySelector("#health").dataset.tone === "good" && !document.querySelector(".problem, .notice")`)
	assert.Equal(t, "a1 · Millrace", evaluate[string](b, "document.title"))
}

func TestARemoteViewerGetsCausesAndNoDetails(t *testing.T) {
	t.Parallel()
	b := openTab(t, strings.Replace(newFakeAgent(t, troubled).url, "127.0.0.1", remoteHost, 1), desktop)
	b.awaitText(".problem", "connection refused")
	b.await(`document.querySelector("#remote").checkVisibility()`)
	assert.NotRegexp(t, `collector\.example|flume\.conf|/logs/`, evaluate[string](b, `fetch("flow").then(r => r.text())`))
}

func TestAmongThirtyFlowsTheFailingOneIsFirstAndOneKeyFromItsCard(t *testing.T) {
	t.Parallel()
	b := openTab(t, newFakeAgent(t, flows(30, 28)).url, phone)
	assert.Regexp(t, `(?s)sink k28 connection refused.*Start the collector`, b.firstScreen())
	assert.Equal(t, "(1) sink k28: connection refused · a1 · Millrace", evaluate[string](b, "document.title"))

	const linksInHeader = 4
	b.do(chromedp.KeyEvent(strings.Repeat(kb.Tab, linksInHeader+1) + kb.Enter))
	b.awaitFocus("sink.k28")
	b.await(`document.activeElement.getBoundingClientRect().top > 0 && document.activeElement.getBoundingClientRect().bottom < innerHeight`)
	b.do(chromedp.KeyEvent(kb.ArrowUp))
	b.awaitFocus("channel.c28")
	b.resize(desktop)
	b.do(chromedp.KeyEvent(kb.ArrowUp + kb.ArrowRight))
	b.awaitFocus("sink.k27")
	assert.Equal(t, 1, evaluate[int](b, `document.querySelectorAll(".card[tabindex='0']").length`))
}

func TestComponentsWithOneCauseShareARow(t *testing.T) {
	t.Parallel()
	b := openTab(t, newFakeAgent(t, flows(30, 1, 2, 29)).url+"#sink.k29", desktop)
	b.awaitText(".problem:only-child", "3 sinks")
	assert.Equal(t, []string{"k1", "k2", "k29"}, evaluate[[]string](b, `[...document.querySelectorAll(".problem a")].map(a => a.text)`))
	b.awaitFocus("sink.k29")
}

func TestASourceJoinsItsChannelsIntoOneFlow(t *testing.T) {
	t.Parallel()
	b := openTab(t, newFakeAgent(t, func() agent.Status {
		status := flows(4)()
		status.Sources[0].Channels, status.Sources[3].Channels = []string{"c2", "c3"}, []string{"c3", "c0"}
		return status
	}).url, desktop)
	assert.Equal(t, [][]string{{"k0", "k2", "k3"}, {"k1"}}, evaluate[[][]string](b,
		`[...document.querySelectorAll(".flow")].map(flow => [...flow.querySelectorAll(".sink h3")].map(h => h.textContent))`))
}

func TestAReloadKeepsTheFocus(t *testing.T) {
	t.Parallel()
	a := newFakeAgent(t, flows(3, 0))
	b := openTab(t, a.url, desktop)
	b.do(chromedp.Focus(`[id="channel.c2"]`))
	a.report(func() agent.Status {
		status := flows(4, 0)()
		slices.Reverse(status.Channels)
		return status
	})
	b.awaitText(".channel .card", "c3")
	b.awaitFocus("channel.c2")

	a.report(flows(1, 0))
	b.await(`document.activeElement.matches("#diagram h2")`)
	b.do(chromedp.Focus(".problem a"))
	a.report(flows(1))
	b.await(`document.activeElement.matches("#problems h2")`)
}

func TestAFailureCountIsThePresentOnlyWhileItRises(t *testing.T) {
	t.Parallel()
	var calls int64
	b := openTab(t, newFakeAgent(t, func() agent.Status {
		status := statustest.Sample()
		calls++
		status.Sinks[0].Counts["EventWriteFail"], status.Sinks[0].Counts["RestartCount"] = calls, 7
		status.Sources[0].Counts["EventAcceptedCount"] = 500 * calls
		return status
	}).url, desktop)
	b.awaitText(".sink .rising", "write failures")
	b.awaitText(".sink .earlier", "7 restarts")
	b.await(`parseFloat(document.querySelector("#accepted").textContent) > 0`)
}

// afterCounts gives a History one count for each second, where null is no response, and
// returns the value of expression.
func afterCounts[T any](b tab, counts, expression string) T {
	b.t.Helper()
	return evaluate[T](b, `import(new URL("js/history.js", location)).then(({History}) => {
		const history = new History(), rates = [];
		(`+counts+`).forEach((n, second) => {
			n === null ? history.interrupt() : history.add({counts: {n}}, 1000 * second);
			rates.push(history.rate("n") ?? -1);
		});
		return `+expression+`;
	})`)
}

func TestRatesEvenOutBurstsAndGraphsLeaveGaps(t *testing.T) {
	t.Parallel()
	b := openTab(t, newFakeAgent(t, statustest.Sample).url, desktop)
	const bursts = "Array.from({length: 20}, (_, second) => 1000 * Math.floor(second / 5))"
	assert.Equal(t, slices.Repeat([]float64{200}, 10), afterCounts[[]float64](b, bursts, "rates.slice(10)"))
	assert.Equal(t, []float64{-1, 10, -1, 5}, afterCounts[[]float64](b, "[90, 100, 0, 5]", "rates"), "the agent restarted")
	const lines = `history.graph("n", 7000).line.match(/M/g).length`
	assert.Equal(t, 1, afterCounts[int](b, "[0, 1, 2, 3, 4, 5, 6]", lines))
	assert.Equal(t, 2, afterCounts[int](b, "[0, 1, 2, null, 4, 5, 6]", lines))
}

func TestAnOutageIsAnnouncedAndLeavesAGapInTheGraph(t *testing.T) {
	t.Parallel()
	a := newFakeAgent(t, flows(1))
	b := openTab(t, a.url, desktop)
	const lines = `document.querySelector(".channel .line").getAttribute("d").match(/M/g)?.length`
	b.await(lines)
	a.down.Store(true)
	b.awaitText("#offline", "cannot be reached")
	assert.Equal(t, "Unreachable · a1 · Millrace", evaluate[string](b, "document.title"))
	a.down.Store(false)
	b.await(`document.querySelector("#offline").hidden && ` + lines + " >= 2")
}

func TestAViewerWhoseTokenWasReplacedIsToldToSignIn(t *testing.T) {
	t.Parallel()
	a := newFakeAgent(t, flows(1))
	b := openTab(t, a.url, desktop)
	a.denying.Store(true)
	b.awaitText("#health", "Signed out")
}

func TestThePageTreatsNamesAsTextAndLoadsNothingForeign(t *testing.T) {
	t.Parallel()
	const name = `<img src=x onerror="document.title=1">#%`
	b := openTab(t, newFakeAgent(t, func() agent.Status {
		status := statustest.Sample()
		status.Name, status.Sinks[0].Name, status.Sinks[0].Type = name, name, name
		return status
	}).url, desktop)
	b.awaitText("h1", name)
	b.awaitText(".sink h3", name)
	b.awaitText(".problem .detail", statustest.SinkFailure)
	b.await(`!document.querySelector("h1 *, main img, .detail *")`)
	b.do(chromedp.Click(".problem a"))
	b.awaitFocus("sink." + name)

	var requests atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer other.Close()
	assert.False(t, evaluate[bool](b, fmt.Sprintf(`fetch(%q, {mode: "no-cors"}).then(() => true, () => false)`, other.URL)))
	assert.Zero(t, requests.Load())
}

//go:embed testdata/contrast.js
var lowContrast string

func TestThePageHasEnoughContrastInBothSchemes(t *testing.T) {
	t.Parallel()
	b := openTab(t, newFakeAgent(t, troubled).url, desktop)
	b.do(chromedp.Focus(".sink .card"))
	for scheme, background := range map[string]string{"light": "rgb(244, 246, 248)", "dark": "rgb(14, 20, 25)"} {
		b.useScheme(scheme)
		b.await(fmt.Sprintf("getComputedStyle(document.body).backgroundColor === %q", background))
		assert.Empty(t, evaluate[[]string](b, lowContrast), scheme)
	}
}

func TestThirtyFlowsFitAnyWidthWithLinksLargeEnoughToTap(t *testing.T) {
	t.Parallel()
	b := openTab(t, newFakeAgent(t, flows(30, 3, 4)).url, desktop)
	b.await(`document.querySelectorAll(".card").length === 90 && document.querySelectorAll("#links path[d]").length === 60`)
	for _, size := range []screen{desktop, {800, 800}, phone} {
		b.resize(size)
		b.await(fmt.Sprintf("innerWidth === %d && document.documentElement.scrollWidth <= innerWidth", size.width))
		b.await(`[...document.querySelectorAll(".card")].every(c => c.scrollWidth <= c.clientWidth && c.clientWidth > 180)`)
		b.await(`[...document.links].every(a => a.offsetWidth >= 24 && a.offsetHeight >= 24)`)
	}
}

func TestABrowserSignsInWithTheToken(t *testing.T) {
	t.Parallel()
	server, err := monitor.Listen(map[string]string{
		"flume.monitoring.type": "http", "flume.monitoring.bind": "127.0.0.1", "flume.monitoring.port": "0", "flume.monitoring.auth.token": "t0ken",
	}, statustest.Sample, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	b := openTab(t, "http://anyone:t0ken@"+server.Addr().String()+"/", desktop)
	b.awaitText(".problem", "connection refused")
}
