// Package soak runs producers and tailed files through two tiers of agents
// for a long time, while the agents are killed, reloaded and run out of disk space.
//
// It mounts small file systems, so "make soak" runs it in a mount namespace of
// its own, on Linux.
package soak
