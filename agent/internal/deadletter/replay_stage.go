package deadletter

import "strings"

// A Stage is where a source's dead letter left the flow, and so where a replay puts it
// back. A sink's dead letters have no stage.
type Stage string

// The stages before a channel.
const (
	Interceptors Stage = "interceptors" // the event is as it arrived
	Selector     Stage = "selector"     // it has passed the interceptors
)

const channelPrefix = "channel "

// ChannelStage returns the stage of an event that only the named channel has not stored.
func ChannelStage(name string) Stage { return Stage(channelPrefix + name) }

// Channel returns the name that was given to [ChannelStage].
func (s Stage) Channel() (name string, ok bool) { return strings.CutPrefix(string(s), channelPrefix) }

// stageIn derives the stage of a dead letter that has no stage field. Its reason begins
// with "interceptor NAME: ", "selector: " or "channel NAME: ".
func stageIn(reason string) Stage {
	who, _, _ := strings.Cut(reason, ": ")
	if _, ok := Stage(who).Channel(); ok || Stage(who) == Selector {
		return Stage(who)
	}
	return Interceptors
}
