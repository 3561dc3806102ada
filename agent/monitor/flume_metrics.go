package monitor

import (
	"math"
	"strconv"
	"strings"
	"time"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
)

// flumeMetrics has the shape of Flume's /metrics, in which every value is a
// string.
func flumeMetrics(status agent.Status) map[string]map[string]string {
	metrics := map[string]map[string]string{}
	for role, c := range status.Components() {
		kind := strings.ToUpper(string(role))
		values := map[string]string{"Type": kind, "StartTime": epochMillis(c.Started), "StopTime": epochMillis(c.Stopped)}
		for _, figures := range []map[string]int64{c.Counts, c.Gauges} {
			for name, n := range figures {
				values[name] = strconv.FormatInt(n, 10)
			}
		}
		if lag := c.Lag; lag != nil {
			values[unreadNames[lag.Unit]] = strconv.FormatInt(lag.Unread, 10)
		}
		if role == agent.RoleChannel {
			addChannelValues(values, c)
		}
		metrics[kind+"."+c.Name] = values
	}
	return metrics
}

var unreadNames = map[component.LagUnit]string{component.LagBytes: "UnreadBytes", component.LagEvents: "UnreadEvents"}

func addChannelValues(values map[string]string, c component.Status) {
	values["ChannelSize"] = strconv.FormatInt(c.Fill.Events, 10)
	values["ChannelCapacity"] = strconv.FormatInt(c.Fill.Capacity, 10)
	// With no limit this is 0. Flume gives the largest double, which sets off every alert.
	values["ChannelFillPercentage"] = javaDouble(ratio(c.Fill.Events, c.Fill.Capacity) * 100)
	if c.Fill.Durable {
		open := c.State == component.StateStart || c.State == component.StateError && c.Stopped.IsZero() && !c.Started.IsZero()
		values["Open"] = strconv.FormatBool(open)
		values["Closed"] = strconv.Itoa(oneIf(!open))
		values["Unhealthy"] = strconv.Itoa(oneIf(c.State == component.StateError))
	}
}

func epochMillis(t time.Time) string {
	if t.IsZero() {
		return "0"
	}
	return strconv.FormatInt(t.UnixMilli(), 10)
}

// javaDouble always has a decimal point, as in Java, but never an exponent.
func javaDouble(f float64) string {
	if f == math.Trunc(f) {
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
