// Package agent runs a Flume agent: the sources, channels and sinks that a
// configuration names. Start with [New] and [Agent.Run].
//
// An event that a source has acknowledged stays in its channel until a sink has
// written it, or it is in the dead-letter file. That holds across a failing
// component, a reload and a clean stop. Whether it holds across a crash depends
// on the channel. Delivery is at least once.
//
// The package links no component of its own. Pass it the registry of package
// builtin, with any types that the program adds; package component defines them.
package agent
