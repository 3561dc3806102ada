package deadletter

import "strings"

// A Stage is where a source's letter left its flow, and so where a replay puts it
// back. A sink's letter has none.
type Stage string

// The stages before a channel.
const (
	Interceptors Stage = "interceptors" // the event is as it arrived
	Selector     Stage = "selector"     // it has passed the interceptors
)

const channelPrefix = "channel "

// ChannelStage is that of an event which only the named channel lacks.
func ChannelStage(name string) Stage { return Stage(channelPrefix + name) }

// Channel returns the name that was given to [ChannelStage].
func (s Stage) Channel() (name string, ok bool) { return strings.CutPrefix(string(s), channelPrefix) }

// stageIn is for letters that have no stage field, whose reason begins with
// "interceptor NAME: ", "selector: " or "channel NAME: ".
func stageIn(reason string) Stage {
	who, _, _ := strings.Cut(reason, ": ")
	if _, ok := Stage(who).Channel(); ok || Stage(who) == Selector {
		return Stage(who)
	}
	return Interceptors
}
