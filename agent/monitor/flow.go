package monitor

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
)

// A flow is the JSON that the page loads. page.js declares the same types.
type flow struct {
	Name        string          `json:"name"`
	State       component.State `json:"state"`
	Draining    bool            `json:"draining"`
	Nodes       []node          `json:"nodes"`
	Conditions  []condition     `json:"conditions,omitempty"`
	DeadLetters deadLetters     `json:"deadLetters"`
}

type deadLetters struct {
	Events int64   `json:"events"`
	Bytes  int64   `json:"bytes"`
	Ratio  float64 `json:"ratio"` // of the limit
}

type node struct {
	Role         role             `json:"role"`
	Name         string           `json:"name"`
	Type         string           `json:"type"`
	State        component.State  `json:"state"`
	Conditions   []condition      `json:"conditions,omitempty"`
	Losses       []loss           `json:"losses,omitempty"`
	Uptime       int64            `json:"uptime"`                 // seconds
	SinceSuccess *int64           `json:"sinceSuccess,omitempty"` // seconds
	Counts       map[string]int64 `json:"counts,omitempty"`
	Channels     []string         `json:"channels,omitempty"`
	Interceptors []string         `json:"interceptors,omitempty"`
	Chooser      string           `json:"chooser,omitempty"`
	Group        string           `json:"group,omitempty"`
	Fill         *fill            `json:"fill,omitempty"`
}

type condition struct {
	Severity component.Severity `json:"severity"`
	Age      int64              `json:"age"` // seconds
	Summary  string             `json:"summary"`
	Detail   string             `json:"detail,omitempty"`
}

type loss struct {
	Reason  string `json:"reason"`
	Reports int64  `json:"reports"`
	Events  int64  `json:"events"`
	Bytes   int64  `json:"bytes"`
	Age     int64  `json:"age"` // of the latest, in seconds
	Recent  bool   `json:"recent"`
}

// A fill has a ratio and no capacities, which are configuration values.
type fill struct {
	Events  int64   `json:"events"`
	Bytes   int64   `json:"bytes"`
	Ratio   float64 `json:"ratio"` // of the event or byte limit, whichever is fuller
	Durable bool    `json:"durable"`
	Age     int64   `json:"age"` // of the oldest event, in seconds
}

func newFlow(status agent.Status, withDetails bool) flow {
	f := flow{Name: status.Name, State: status.State, Draining: status.Draining, Nodes: []node{}}
	f.Conditions = newConditions(status.Conditions, withDetails)
	dead := status.DeadLetters
	f.DeadLetters = deadLetters{Events: dead.Events, Bytes: dead.Bytes, Ratio: ratio(dead.Bytes, dead.Limit)}
	for role, c := range components(status) {
		n := node{
			Role: role, Name: c.Name, Type: c.Type, State: c.State, Counts: c.Counts,
			Channels: c.Channels, Interceptors: c.Interceptors, Chooser: c.Chooser, Group: c.Group,
			Conditions: newConditions(c.Conditions, withDetails), Losses: newLosses(c.Losses),
		}
		if c.State == component.StateStart {
			n.Uptime = secondsSince(c.Started)
		}
		if !c.LastSuccess.IsZero() {
			n.SinceSuccess = new(secondsSince(c.LastSuccess))
		}
		if role == channel {
			n.Fill = &fill{
				Events: c.Fill.Events, Bytes: c.Fill.Bytes, Durable: c.Fill.Durable, Age: secondsSince(c.Fill.Oldest),
				Ratio: max(ratio(c.Fill.Events, c.Fill.Capacity), ratio(c.Fill.Bytes, c.Fill.ByteCapacity)),
			}
		}
		f.Nodes = append(f.Nodes, n)
	}
	return f
}

func newConditions(conditions []component.Condition, withDetails bool) (list []condition) {
	for _, c := range conditions {
		shown := condition{Severity: c.Severity, Age: secondsSince(c.Since), Summary: c.Summary}
		if withDetails && c.Err != nil {
			shown.Detail = c.Err.Error()
		}
		list = append(list, shown)
	}
	return list
}

func newLosses(totals []component.LossTotal) (list []loss) {
	for _, total := range totals {
		list = append(list, loss{
			Reason: total.Reason, Reports: total.Reports, Events: total.Events, Bytes: total.Bytes,
			Age: secondsSince(total.Latest), Recent: isRecent(total),
		})
	}
	return list
}

// secondsSince gives 0 for the zero time, and for a time in the future, as after
// the clock is set back.
func secondsSince(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(0, int64(time.Since(t).Seconds()))
}

func ratio(used, limit int64) float64 {
	if limit <= 0 {
		return 0
	}
	return float64(used) / float64(limit)
}

// isLocal reports whether r is from someone on this host. A loopback peer is
// not enough: it may be a proxy, or a browser under a DNS rebinding attack.
func isLocal(r *http.Request) bool {
	for name := range r.Header {
		if name == "Forwarded" || name == "Via" || name == "X-Real-Ip" || strings.HasPrefix(name, "X-Forwarded-") {
			return false
		}
	}
	host := hostOf(r.Host)
	return isLoopback(hostOf(r.RemoteAddr)) && (strings.EqualFold(host, "localhost") || isLoopback(host))
}

func hostOf(address string) string { return (&url.URL{Host: address}).Hostname() }

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback()
}
